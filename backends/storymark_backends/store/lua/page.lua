#!lua flags=allow-oom
-- include keys
-- The log entries of {story} after the position {after}, {limit} at most.

local story = story_by_name(args.story)
if story.id == '' then return 'null' end
local wanted = {}
for position = args.after + 1, math.min(args.after + args.limit, story.head) do
  wanted[#wanted + 1] = position
end
return array(fetch(story, 'log', wanted))
