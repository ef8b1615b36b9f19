#!lua
-- include entries
-- Appends {rows}, events or pins, to {story}: all or nothing. A reply names what it {answers}: a
-- story's id, and the place and version of an event there, which must still read the same.

local story, answers = story_to_write(args.story), args.answers
if answers and (answers.story ~= story.id
  or answers.place > 0 and versions(story, {answers.place})[answers.place] ~= answers.version) then
  return 'null'
end
local fresh, conflicts = sift(story, args.rows)
if #conflicts > 0 then return cjson.encode({conflicts = conflicts}) end
write_rows(story, fresh)
return cjson.encode({position = story.head, duplicates = #args.rows - #fresh})
