#!lua
-- include workers
-- Counts a try at {step} of the pass {job}, before the call, so that a crash cannot lose the count.
-- Returns that count, and one from which no try is taken off; or null if {token} has lost its lease,
-- or the model is paused or at its {caps}.
-- A full Redis refuses this script, so that no reply is paid for which could not be stored.

local story = ROOT .. 'story:' .. args.job:match('[^:]*')
local paused, overall, by_story =
  unpack(call('MGET', ROOT .. 'model:paused', ROOT .. 'spent', story .. ':spent'))
if paused or capped(args.caps, overall, by_story) or call('HEXISTS', story, 'name') == 0
  or call('HGET', ROOT .. 'leases', args.job) ~= args.token then
  return 'null'
end
local tries = kept({key = story}, ':tries:view:' .. args.job:match(':(.*)'))
return array({call('HINCRBY', tries, args.step, 1), call('HINCRBY', tries, '+' .. args.step, 1)})
