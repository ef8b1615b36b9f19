#!lua flags=allow-oom
-- include lineage
-- Adds a model call's {spend} to {story}, unless that has been deleted meanwhile.

local story = story_by_id(args.story)
for name, amount in pairs(story.name and args.spend or {}) do
  call('HINCRBY', story.key, name, amount)
end
return 'null'
