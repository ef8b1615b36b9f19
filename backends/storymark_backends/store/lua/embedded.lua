#!lua
-- include keys
-- Ends the round of embedding that {token} holds on {story}: {count} items are done now, in the
-- ranges {done}, and the ranges {added} have gained vectors. {vectors} maps digests to indexes in
-- ARGV, since JSON cannot carry bytes.

local story = story_by_id(args.story)
if call('HGET', ROOT .. 'leases', story.id) ~= args.token or not in_feed(story, args.proof) then
  return 'null'
end
call('HDEL', ROOT .. 'leases', story.id)
call('HDEL', ROOT .. 'put_off', story.id)
for digest, i in pairs(args.vectors) do
  call('HSET', story.key .. ':vectors:' .. args.embedder, digest, ARGV[i])
end
for _, range in ipairs(args.added) do publish(story, unpack(range)) end
call('HSET', story.key, 'embedded', args.count, 'embedded_ranges', args.done)

if args.count < story.head + story.records then
  call('ZADD', ROOT .. 'due:embed', now(), story.id)
else
  call('ZREM', ROOT .. 'due:embed', story.id)
end
return 'null'
