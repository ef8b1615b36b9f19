#!lua
-- include lineage
-- Makes {embedder} the one of {family}. If it had another, that one's vectors are dropped, and all
-- that its feed names waits for vectors again.

local BATCH = 20

local family = ROOT .. 'family:' .. args.family
local embedder, cursor = unpack(call('HMGET', family, 'embedder', 'adopting'))
if embedder == args.embedder or call('EXISTS', family) == 0 then return 'null' end

local function wait_again(story, range, time)
  local member = table.concat(range, ' ')
  if call('ZADD', family .. ':unembedded', 'NX', time, member) == 1 then
    call('HINCRBY', story.key, 'unembedded', range[4] - range[3] + 1)
  end
  for _, other in ipairs(call('SMEMBERS', story.key .. ':embedders')) do
    if other ~= args.embedder then
      call('UNLINK', story.key .. ':vectors:' .. other)
      call('SREM', story.key .. ':embedders', other)
      call('HDEL', story.key, 'refused')
      call('ZREM', ROOT .. 'set_aside', story.id .. ':vectors')
    end
  end
end

-- In a family that has had no embedder, all is waiting already.
while embedder do
  local entries =
    call('XRANGE', family .. ':feed', cursor and '(' .. cursor or '-', '+', 'COUNT', BATCH)
  if #entries == 0 then break end
  for _, entry in ipairs(entries) do
    local fields = entry[2]
    local story = story_by_id(fields[2])
    if story.exists and fields[4] ~= 'cut' then
      wait_again(story, {story.id, fields[4], fields[6], fields[8]}, entry[1]:match('%d+'))
    end
    cursor = entry[1]
  end
  call('HSET', family, 'adopting', cursor, 'embedder', '')
  spend(10 * #entries)
end
call('HDEL', family, 'adopting')
call('HSET', family, 'embedder', args.embedder)
return 'null'
