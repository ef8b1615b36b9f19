#!lua flags=allow-oom
-- include keys
-- Counts a failed call of some {kind}, and shows its {cause} until a call works. With {pause}, no
-- worker calls for that many ms at least, and twice as long as the last time if none has worked
-- since.

local FIRST_PAUSE, LONGEST_PAUSE, REMEMBERED = 1000, 60000, 300000

call('HINCRBY', ROOT .. 'totals', 'failed:' .. args.kind, 1)
local pause, left = 0, call('PTTL', ROOT .. 'model:paused')
if args.pause then
  -- Calls that were in flight together are one failure.
  local pauses = call('INCRBY', ROOT .. 'model:pauses', left > 0 and 0 or 1)
  pause = math.max(math.min(FIRST_PAUSE * 2 ^ (pauses - 1), LONGEST_PAUSE), args.pause, left)
  call('SET', ROOT .. 'model:paused', args.cause, 'PX', pause)
  call('PEXPIRE', ROOT .. 'model:pauses', pause + REMEMBERED)
end
if args.cause then call('SET', ROOT .. 'model:failing', args.cause, 'PX', pause + REMEMBERED) end
return 'null'
