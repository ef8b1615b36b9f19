#!lua flags=allow-oom
-- include cast rules feed demand workers
-- The view of {names} in {story}, now or {as_of} a position: how far its feed reaches, what an
-- index needs to search it, and whether there is work on it to wait for.

local story = open_story(args.story)
local view = view_of(story, resolve(story, args.names))
local working = workers(story)
if args.as_of then look_back(story, math.min(args.as_of, story.head)) end
return object({
  view = {story = story.id, family = story.family.id, key = view.id, names = view.names},
  position = story.head,
  tip = feed_tip(story),
  pending = pending(view, working.has_model and not working.capped),
}, {branch = branch_of(story)})
