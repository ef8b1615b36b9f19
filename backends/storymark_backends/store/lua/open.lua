#!lua flags=allow-oom
-- include keys rules demand
-- The view of {names} in {story}, with how far its feed reaches and whether work on it is open.

local story = story_by_name(args.story)
local view = view_of(story, resolve(story, args.names))
local tip = call('XREVRANGE', story.key .. ':feed', '+', '-', 'COUNT', 1)[1]
local _, has_model = workers()
return cjson.encode({
  view = {story = story.id, key = view.id, names = view.names},
  position = story.head,
  tip = tip and tip[1] or '',
  pending = pending(view, has_model),
})
