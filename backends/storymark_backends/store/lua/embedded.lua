#!lua
-- include feed lineage
-- Ends the round of embedding that {token} holds on {family}: these {ranges} are done. Each of
-- {vectors} is a story and a name, and has its bytes in ARGV, since JSON cannot carry them. They are
-- dropped if any text was wiped since they were read, at {wipes} and the feed entry {proof}.

local family = ROOT .. 'family:' .. args.family
if call('HGET', ROOT .. 'leases', args.family) ~= args.token then return 'null' end
call('HDEL', ROOT .. 'leases', args.family)
call('HDEL', ROOT .. 'put_off', args.family)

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
  for _, range in ipairs(args.ranges) do
    local id, table_name, first, last = range:match('(.*) (.*) (.*) (.*)')
    if call('ZREM', family .. ':unembedded', range) == 1 and stories[id].exists then
      call('HINCRBY', stories[id].key, 'unembedded', first - last - 1)
    end
    if gained[id] then publish(stories[id], table_name, first, last) end
  end
end

if call('EXISTS', family .. ':unembedded') == 1 then
  call('ZADD', ROOT .. 'due:embed', now(), args.family)
else
  call('ZREM', ROOT .. 'due:embed', args.family)
end
return 'null'
