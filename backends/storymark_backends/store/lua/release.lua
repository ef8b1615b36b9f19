#!lua flags=allow-oom
-- include keys
-- Hands back the {job} of this {kind} that {token} holds. If it {failed}, it waits twice as long
-- as it did the last time.

local FIRST_PAUSE, LONGEST_PAUSE = 1000, 60000

if call('HGET', ROOT .. 'leases', args.job) ~= args.token then return 'null' end
call('HDEL', ROOT .. 'leases', args.job)
local pause = 0
if args.failed then
  local failures = call('HINCRBY', ROOT .. 'put_off', args.job, 1)
  pause = math.min(FIRST_PAUSE * 2 ^ (failures - 1), LONGEST_PAUSE)
end
call('ZADD', ROOT .. 'due:' .. args.kind, now() + pause, args.job)
return 'null'
