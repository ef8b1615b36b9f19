#!lua
-- include keys rules entries
-- Appends {events} to {story}, all or nothing.

local story = story_to_write(args.story)
local fresh, conflicts = sift(story, args.events)
if #conflicts > 0 then return cjson.encode({conflict = conflicts[1] - 1}) end
write_events(story, args.story, fresh)
return cjson.encode({position = story.head, duplicates = #args.events - #fresh})
