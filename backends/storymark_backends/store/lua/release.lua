#!lua flags=allow-oom
-- include demand
-- Hands back the {job} of this {kind} that {token} holds. If it is {put_off}, it waits twice as
-- long as it did the last time. The tries named in {refund} were cut short through no fault of
-- theirs.

local FIRST_PAUSE, LONGEST_PAUSE = 1000, 60000

if call('HGET', ROOT .. 'leases', args.job) ~= args.token then return 'null' end
end_lease(args.job)
local tries = ROOT .. 'story:' .. args.job:gsub(':', ':tries:view:')
for _, step in ipairs(args.kind == 'pass' and args.refund or {}) do
  if call('HEXISTS', tries, step) == 1 then call('HINCRBY', tries, step, -1) end
end
local pause = 0
if args.put_off then
  local failures = call('HINCRBY', ROOT .. 'put_off', args.job, 1)
  pause = math.min(FIRST_PAUSE * 2 ^ (failures - 1), LONGEST_PAUSE)
end
call('ZADD', ROOT .. 'due:' .. args.kind, now() + pause, args.job)
return 'null'
