#!lua flags=allow-oom
-- include cast rules
-- The event or pin {id} of {story}: its place and kind and, unless it is gone, the entry
-- that it now reads as.

local story = open_story(args.story)
if not story.exists then return 'null' end
local stored = find_ids(story, {args.id})[1]
if not stored then return '{}' end
local place = tonumber(stored:match('%d+'))
local version = versions(story, {place})[place]
return object({head = story.head, place = place, version = version or nil,
  kind = entry_at(story, place).kind},
  {entry = entries(story, {place})[1]})
