#!lua flags=allow-oom
-- include keys
-- Dates the {job} of this {kind} {delay} ms from now, if {token} still holds it. That renews its
-- lease, or with {release} hands it back undone.

if call('HGET', ROOT .. 'leases', args.job) ~= args.token then return 'false' end
call('ZADD', ROOT .. 'due:' .. args.kind, now() + args.delay, args.job)
if args.release then call('HDEL', ROOT .. 'leases', args.job) end
return 'true'
