#!lua flags=allow-oom
-- include keys rules
-- All that a pass over {view} starts from.

local MOST_SELECTED = 5

local story = story_by_id(args.view.story)
local view = view_of(story, args.view.names)
if not join(view) then return '"again"' end

local state = call('HMGET', view.key, 'shown', 'served', 'whole', 'covered', 'asked')
local last = positions(view, 1, story.head, 1, true)[1] or 0
local ids, at = declarations(story, view.names[1])
local declared = {}
for i, id in ipairs(ids) do declared[i] = at[id] end
local persona = persona_position(story, view.names[1])
local changed = last_change(view, last, at)
return object({
  last = last,
  changed = changed,
  moved = changed > (tonumber(state[2]) or 0),
  recalled = (tonumber(state[5]) or 0) > (tonumber(state[2]) or 0),
  whole = state[3] == '1',
  proof = call('XREVRANGE', story.key .. ':feed', '+', '-', 'COUNT', 1)[1][1],
}, {
  character = persona and fetch(story, 'log', {persona})[1] or cjson.encode({name = state[1]}),
  declared = fetch(story, 'log', declared),
  focus = memories(view, {'focus'})[1] or 'null',
  selected = strings(call('ZREVRANGE', view.key .. ':selected', 0, MOST_SELECTED - 1)),
  withheld = call('SMEMBERS', view.key .. ':withheld'),
  covered = state[4] or '[]',
  failed = call('ZRANGE', view.key .. ':failed', 0, -1),
})
