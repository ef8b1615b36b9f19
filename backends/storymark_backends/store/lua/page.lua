#!lua flags=allow-oom
-- include cast rules
-- What {story} has at the next {limit} positions {after} one: its events as they now read, or with
-- {raw}, its entries as they were logged. With {pins}, that many of its pins instead.

local story = open_story(args.story)
if not story.exists then return 'null' end
local places = {}
if args.pins then
  local query = {first = args.after + 1, limit = args.limit, forward = true, appended = true}
  places = column(scan(story, ':pins', query), 'place')
else
  for i = 1, math.min(args.limit, story.head - args.after) do places[i] = args.after + i end
end
local reply = {id = story.id, reached = places[#places], ended = #places < args.limit}
if args.raw then return object(reply, {entries = fetch(story, 'log', places)}) end

if #places > 0 and not args.pins then places = event_places(story, places[1], places[#places]) end
return object(reply, {entries = entries(story, places)})
