#!lua flags=allow-oom
-- include erase aside
-- Takes the name off {story}, which leaves it for the workers to wipe.

local story = story_by_name(args.story)
if not story.exists then return 'false' end
call('HDEL', ROOT .. 'stories', args.story)
call('HDEL', story.key, 'name')
call('HSET', story.key, 'deleted', 1)
call('ZREMRANGEBYLEX', ROOT .. 'set_aside', aside_of(story))
demand_wipe(story.id)
return 'true'
