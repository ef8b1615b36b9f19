#!lua flags=allow-oom
-- include settle
-- The events of {story}, now or {as_of} a position, at the {span} positions {after} one or else
-- {upto} one; and which of them the view of {names} holds.

local story = open_story(args.story)
if not story.exists then return 'null' end
if args.as_of and args.as_of > story.head then return cjson.encode({head = story.head}) end
local view = #args.names > 0 and settled_view(story, resolve(story, args.names))
if args.as_of then look_back(story, args.as_of) end

local last = math.min(args.after and args.after + args.span or args.upto or story.head, story.head)
local first = args.after and args.after + 1 or math.max(last - args.span + 1, 1)
local places, held = {}, {}
if first <= last then
  places = event_places(story, first, last)
  held = view and positions(view, first, last, args.span) or places
end
return object({first = first, last = last, ended = last == story.head},
  {entries = entries(story, places), held = array(held)})
