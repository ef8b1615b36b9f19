#!lua
-- include rules demand aside
-- Queues again a batch of what is set aside in {story}; or in every story, which also ends a pause.
-- Returns how many steps that was; null if there is no such story.

local BATCH = 10

local low, high = '-', '+'
if args.story then
  local story = story_by_name(args.story)
  if not story.exists then return 'null' end
  low, high = aside_of(story)
else
  call('DEL', ROOT .. 'model:paused')
end

local steps = 0
for _, job in ipairs(call('ZRANGEBYLEX', ROOT .. 'set_aside', low, high, 'LIMIT', 0, BATCH)) do
  local story, _, key = story_by_id(job:match('[^:]*')), story_and_view(job)
  local names, shown, redo = unpack(call('HMGET', key, 'names', 'shown', 'redo'))
  if names then
    local view, ranges = view_of(story, cjson.decode(names)), cjson.decode(redo or '[]')
    take_back(view, function(entry)
      steps, ranges[#ranges + 1] = steps + 1, entry.unread
      return true
    end)
    call('HSET', key, 'redo', strings(ranges))
    demand_pass(view, shown)
  else  -- Texts that the embedder refused: the family is gone through again.
    steps = steps + 1
    call('HDEL', story.key, 'refused')
    call('HSET', story.family.key, 'embedder', '')
    call('ZADD', ROOT .. 'due:embed', 'NX', now(), story.family.id)
  end
  call('ZREM', ROOT .. 'set_aside', job)
end
return tostring(steps)
