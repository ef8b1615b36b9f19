#!lua
-- include feed demand
-- Ends the round of embedding that {token} holds on {family}: these {ranges} are done. Each of
-- {vectors} is a story and a name, and has its bytes in ARGV, since JSON cannot carry them. They
-- are dropped if any text was wiped since they were read, at {wipes} and the feed entry {proof}.
-- {refused} names a story for each text that the embedder would not take.

local family = ROOT .. 'family:' .. args.family
if call('HGET', ROOT .. 'leases', args.family) ~= args.token then return 'null' end
end_lease(args.family)
end_job('embed', args.family)
if #args.vectors > 0 then call('DEL', ROOT .. 'index:failing') end

if #args.ranges > 0 and in_feed(family, args.proof)
  and (tonumber(call('HGET', family, 'wipes')) or 0) == args.wipes then
  local stories, gained = {}, {}
  for _, range in ipairs(args.ranges) do
    local id = range:match('%S*')
    stories[id] = stories[id] or story_by_id(id)
  end
  for i, vector in ipairs(args.vectors) do
    local story = stories[vector[1]]
    call('HSET', kept(story, ':vectors:' .. args.embedder), vector[2], ARGV[i + 1])
    gained[story.id] = gained[story.id] or call('SADD', kept(story, ':embedders'), args.embedder)
  end
  for _, id in ipairs(args.refused) do
    if stories[id].name then
      call('HINCRBY', stories[id].key, 'refused', 1)
      call('ZADD', ROOT .. 'set_aside', 0, id .. ':vectors')
    end
  end
  for _, range in ipairs(args.ranges) do
    local id, table_name, first, last = range:match('(.*) (.*) (.*) (.*)')
    if call('ZREM', family .. ':unembedded', range) == 1 and stories[id].exists then
      call('HINCRBY', stories[id].key, 'unembedded', first - last - 1)
    end
    if gained[id] then publish(stories[id], table_name, first, last) end
  end
end

if call('EXISTS', family .. ':unembedded') == 1
  or call('EXISTS', family) == 1 and call('HGET', family, 'embedder') ~= args.embedder then
  call('ZADD', ROOT .. 'due:embed', now(), args.family)
end
return 'null'
