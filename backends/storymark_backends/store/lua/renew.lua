#!lua flags=allow-oom
-- include keys
-- Extends the lease that {token} holds on the {job} of this {kind}, to {lease} ms from now.

if call('HGET', ROOT .. 'leases', args.job) ~= args.token then return 'false' end
call('ZADD', ROOT .. 'due:' .. args.kind, now() + args.lease, args.job)
if args.kind == 'pass' then call('ZADD', ROOT .. 'running', now() + args.lease, args.job) end
return 'true'
