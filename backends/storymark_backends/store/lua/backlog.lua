#!lua
-- include settle demand
-- Measures the view of {names} in {story}. With {queue}, also demands 'all' of it, or its
-- 'insights'.

local story = open_story(args.story)
local view = settled_view(story, resolve(story, args.names))
survey(view)

local state = call('HMGET', view.key, 'covered', 'chunk', 'reflection')
local unreflected = cjson.decode(state[2] or '[]')
for _, range in ipairs(cjson.decode(state[3] or '[]')) do
  unreflected = with_range(unreflected, range[1], range[2], false)
end
local events, waiting, rows, bytes = count_events(view), 0, 0, 0
for _, range in ipairs(unreflected) do
  waiting = waiting + count_appended(view, range[1]) - count_appended(view, range[2] + 1)
end
for i = 1, story.depth do
  local sizes = call('HMGET', segment(story, i).key, 'rows', 'bytes')
  rows, bytes = rows + (sizes[1] or 0), bytes + (sizes[2] or 0)
end

local persona, wake = persona_of(story, view.names[1]), false
if args.queue and events > 0 then
  take_back(view, function() return true end)
  call(args.queue == 'all' and 'HSET' or 'HSETNX', kept(story, view.scope), 'whole', args.queue)
  demand_vectors(story)
  wake = demand_pass(view, args.shown)
end
return cjson.encode({
  events = events,
  uncovered = args.queue == 'insights' and 0 or events - (state[1] or 0),
  unreflected = waiting,
  mean_bytes = bytes / math.max(rows, 1),
  has_persona = persona ~= nil and persona.persona ~= '',
  wake = wake,
})
