#!lua
-- include keys rules demand
-- Measures the view of {names} in {story}. With {queue}, also demands that all of it be read.

local story = story_by_name(args.story)
local view = view_of(story, resolve(story, args.names))
if not join(view) then return '"again"' end

local events, wake = count(view, 1, story.head), false
if args.queue and events > 0 then
  call('DEL', view.key .. ':failed')
  call('HSET', view.key, 'whole', 1)
  demand_vectors(story)
  wake = demand_pass(view, args.shown)
end
local totals = call('HMGET', story.key, 'bytes', 'events')
return cjson.encode({
  events = events,
  uncovered = events - count_covered(view),
  unreflected = call('ZCARD', view.key .. ':unreflected'),
  mean_bytes = totals[2] and totals[1] / totals[2] or 0,
  has_persona = persona_position(story, view.names[1]) ~= nil,
  wake = wake,
})
