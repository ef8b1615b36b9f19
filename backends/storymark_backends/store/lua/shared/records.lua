-- include sets feed
-- Filing records and pins in a view's sets, and wiping them.

local function kind_of(id)
  return id:match('[^-]*')
end

-- Each set that a record is in, with its member there and its group, if any.
local function filings(record)
  local scope, sources = ':view:' .. record.view, record.sources
  local reach, rest = sources[#sources][2], pad(record.date) .. pad(record.number)
  local found = {{':versions' .. scope, pad(reach) .. rest, record.id}}
  if record.kind ~= 'focus' then
    local place = record.synced_to or record.position or reach
    found[2] = {':' .. record.kind .. scope, pad(place) .. rest .. record.id}
  end
  for _, range in ipairs(sources) do
    found[#found + 1] = {':sources' .. scope, pad(range[2]) .. rest .. pad(range[1]) .. record.id}
  end
  return found
end

-- What a member of `sources` says: the range's first position, and the record's id.
local function source_of(item)
  return tonumber(item.tag:sub(1, DIGITS)), item.tag:sub(DIGITS + 1)
end

-- `body` is the record's JSON, without the fields that are added here.
local function write_record(view, record, body, replaces)
  local story = view.story
  if call('HSETNX', kept(story, view.scope), 'remembered', 1) == 1 then
    call('RPUSH', kept(story, ':remembered'), cjson.encode(view.names))
    call('HSETNX', view.key, 'names', cjson.encode(view.names))
  end
  story.records = story.records + 1
  record.number, record.view = story.records, view.id
  call('HSET', kept(story, ':records'), record.number, string.format(
    '{"number":%d,"view":"%s","date":%d,"replaces":%s,%s',
    record.number, view.id, record.date, replaces or 'null', body:sub(2)))
  story.earliest = math.min(story.earliest, record.date)
  call('HSET', story.key, 'records', story.records, 'earliest', story.earliest)
  for _, filing in ipairs(filings(record)) do put(story, unpack(filing)) end
  call('HDEL', story.key .. ':live' .. view.scope, record.id)
end

local function drop_vectors(story, name)
  for _, embedder in ipairs(call('SMEMBERS', story.key .. ':embedders')) do
    call('HDEL', story.key .. ':vectors:' .. embedder, name)
  end
end

-- Only its id and view stay, so that indexes can tell which point to drop.
local function wipe_record(story, number)
  local record = cjson.decode(call('HGET', story.key .. ':records', number))
  if record.kind == 'erased' then return end
  for _, filing in ipairs(filings(record)) do
    call('ZREM', story.key .. filing[1], (filing[3] and filing[3] .. ' ' or '') .. filing[2])
  end
  drop_vectors(story, record.view .. ':' .. record.id)
  call('HSET', story.key .. ':records', number,
    cjson.encode({kind = 'erased', id = record.id, view = record.view}))
  publish_wiped(story, 'records', number)
end

-- Files the pins of the entry at `position` in a scope. Unless `shown`, they only hide a memory.
local function file_pins(story, scope, position, entry, shown)
  local order = pad(entry.position) .. pad(position) .. pad(0)
  for _, id in ipairs(entry.pins) do
    local tag = not (shown and entry.text) and 'hidden' or entry.question and 'open' or ''
    put(story, ':pinned' .. scope, order .. tag, id)
    if tag ~= 'hidden' then
      put(story, (entry.sets and ':sets' or ':pins') .. scope, order .. id)
    end
  end
  for _, id in ipairs(entry.hides or {}) do
    put(story, ':pinned' .. scope, order .. 'hidden', id)
  end
end
