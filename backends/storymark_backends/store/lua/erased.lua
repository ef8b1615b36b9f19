#!lua flags=allow-oom
-- include rules
-- Those of these {places} in the story with the id {story} whose entries are erased.

local found = {}
for i, marks in ipairs(fetch(story_by_id(args.story), 'revised', args.places)) do
  if is_erased(marks) then found[#found + 1] = args.places[i] end
end
return array(found)
