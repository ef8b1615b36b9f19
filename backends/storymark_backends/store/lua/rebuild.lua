#!lua
-- include entries
-- Logs a revision of all that the character {name} of {story} has seen, which kills {only} their
-- insights, or else every record.

local story = open_story(args.story)
if not story.exists then return 'null' end
local name = resolve(story, {args.name})[1]
write_entry(story,
  cjson.encode({kind = 'rebuild', of = name, target = WHOLE_VIEW, only = args.only}))
return cjson.encode(story.head)
