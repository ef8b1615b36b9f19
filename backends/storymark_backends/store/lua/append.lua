#!lua
-- include entries
-- Appends {rows}, events or pins, to {story}: all or nothing.

local story = story_to_write(args.story)
local fresh, conflicts = sift(story, args.rows)
if #conflicts > 0 then return cjson.encode({conflicts = conflicts}) end
write_rows(story, fresh)
return cjson.encode({position = story.head, duplicates = #args.rows - #fresh})
