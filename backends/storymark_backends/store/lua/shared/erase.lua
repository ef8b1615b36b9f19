-- include entries
-- Erasing an event or a pin. Its text goes at once. What was made from it goes when a view is next
-- read, before anything is served, or else when a worker comes round to it.

local function demand_wipe(id)
  call('HDEL', ROOT .. 'story:' .. id, 'wipe_view', 'wipe_fork')
  call('ZADD', ROOT .. 'due:wipe', 'NX', now(), id)
end

local function forget_questions(story, position, entry)
  for _, id in ipairs(entry.sets and entry.pins or {}) do
    local key = question_key(entry, id)
    if tonumber(call('HGET', story.key .. ':questions', key)) == position then
      call('HDEL', story.key .. ':questions', key)
    end
    drop_vectors(story, position .. ':' .. id)
  end
  drop_vectors(story, position)
end

-- What stays is what views need in order to settle, and the id, which holds against a new import.
local function wipe_entry(story, position)
  local json = call('HGET', story.key .. ':log', position)
  if not json then return end
  local entry, stub = cjson.decode(json), {erased = true}
  for _, field in ipairs({'position', 'kind', 'id', 'target', 'only', 'of', 'seen', 'was',
    'pins'}) do
    stub[field] = entry[field]
  end
  call('HSET', story.key .. ':log', position, cjson.encode(stub))
  forget_questions(story, position, entry)
  publish_wiped(story, 'log', position)
  return entry
end

-- Wipes each version of the entry at `place`, on every branch. Returns how many there were.
local function erase(story, place)
  local version = versions(story, {place})[place]
  if version then write_retraction(story, version) end
  local holder = story_by_id(segment(story, owner(story, 'head', place)).id)
  local marks = call('HGET', holder.key .. ':revised', place)
  call('HSET', holder.key .. ':revised', place, '!' .. marks)

  local original = wipe_entry(holder, place)
  call('HSET', holder.key .. ':ids', original.id, place .. ':')
  local held = {cjson.encode(retraction_of(original))}
  for at = 0, #marks - MARK, MARK do
    local marker = story_by_id(marks:sub(at + 1, at + ID))
    local entry = wipe_entry(marker, tonumber(marks:sub(at + ID + 1, at + MARK - 1)))
    if entry and entry.kind == 'edit' then held[#held + 1] = cjson.encode(retraction_of(entry)) end
  end
  call('RPUSH', story.family.key .. ':erasures', string.format(
    '{"story":"%s","position":%d,"versions":%s}', holder.id, place, array(distinct(held))))
  call('HINCRBY', story.family.key, 'erasures', 1)
  demand_wipe(holder.id)
  return 1 + #marks / MARK
end
