#!lua flags=allow-oom
-- include settle
-- All that a pass over {view} starts from. Null if its story has been deleted.

local MOST_SELECTED = 5

local story = story_by_id(args.view.story)
if not story.name then return 'null' end
local view = settled_view(story, args.view.names)
survey(view)

local state =
  call('HMGET', view.key, 'shown', 'served', 'whole', 'asked', 'chunk', 'reflection', 'redo')
local last = positions(view, 1, story.head, 1, true)[1] or 0
local ids, at = declarations(story, view.names[1])
local declared = {}
for i, id in ipairs(ids) do declared[i] = at[id] end
local persona = persona_position(story, view.names[1])
local changed, served = last_change(view, last, at), tonumber(state[2]) or 0
local selected = call('ZREVRANGE', story.key .. ':selected' .. view.scope, 0, MOST_SELECTED - 1)
-- A step on bookmarks is another one once the view has changed.
take_back(view, function(step) return not step.unread and step.changed ~= changed end)
return object({
  last = last,
  changed = changed,
  moved = changed > served,
  recalled = (tonumber(state[4]) or 0) > served,
  whole = state[3] or nil,
  proof = {feed = feed_tip(story), position = story.head, erasures = story.family.erasures},
}, {
  character = persona and fetch(story, 'log', {persona})[1] or cjson.encode({name = state[1]}),
  declared = fetch(story, 'log', declared),
  focus = memories(view, {'focus'})[1] or 'null',
  selected = strings(selected),
  covered = state[5] or '[]',
  reflected = state[6] or '[]',
  redo = state[7] or 'null',
  set_aside = call('HVALS', aside_key(view)),
  branch = branch_of(story),
})
