#!lua flags=allow-oom
-- include lineage
-- Adds a model call's {spend} to the totals and, unless it has been deleted meanwhile, to {story}.
-- The call took {seconds}, which is within {bucket}.

local DAY = 86400000

local function add_to_today(key)
  call('INCRBY', key, args.spend.input_tokens + args.spend.output_tokens)
  call('PEXPIREAT', key, (math.floor(now() / DAY) + 1) * DAY, 'NX')
end

local story, totals = story_by_id(args.story), ROOT .. 'totals'
for name, amount in pairs(args.spend) do
  call('HINCRBY', totals, name, amount)
  if story.name then call('HINCRBY', story.key, name, amount) end
end
call('HINCRBY', totals, 'seconds:' .. args.bucket, 1)
call('HINCRBYFLOAT', totals, 'seconds', args.seconds)
add_to_today(ROOT .. 'spent')
if story.name then add_to_today(kept(story, ':spent')) end
return 'null'
