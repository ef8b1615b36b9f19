-- include keys
-- Writing to a family's feed, which indexes follow.

-- An index takes in one feed entry at a time, holding the GIL, so each must be small.
local FEED_BATCH = 100

-- The feed's ids are clock times, so unlike positions they never come round again: while an id is
-- there, so is all that was written before it.
local function publish(story, table_name, first, last)
  return call('XADD', story.family.key .. ':feed', '*',
    'story', story.id, 'table', table_name, 'first', first, 'last', last or first)
end

-- For new text, which also waits for its vectors.
local function publish_new(story, table_name, first, last)
  local id
  call('HINCRBY', story.family.key, story.id, last - first + 1)
  for start = first, last, FEED_BATCH do
    local stop = math.min(start + FEED_BATCH - 1, last)
    id = publish(story, table_name, start, stop)
    local time, sequence = id:match('(.*)%-(.*)')
    local member = string.format('%s %s %d %d', story.id, table_name, start, stop)
    local score = string.format('%s.%03d', time, math.min(sequence, 999))
    if call('ZADD', story.family.key .. ':unembedded', score, member) == 1 then
      call('HINCRBY', story.key, 'unembedded', stop - start + 1)
    end
  end
  return id
end

-- Indexes that have the family then follow its feed at once, without waiting for a query.
local function publish_wiped(story, table_name, first, last)
  publish(story, table_name, first, last)
  call('HINCRBY', story.family.key, 'wipes', 1)
  call('ZADD', ROOT .. 'wiped', now(), story.family.id)
end

local function in_feed(family_key, id)
  return #call('XRANGE', family_key .. ':feed', id, id) == 1
end

local function feed_tip(story)
  local tip = call('XREVRANGE', story.family.key .. ':feed', '+', '-', 'COUNT', 1)[1]
  return tip and tip[1] or ''
end
