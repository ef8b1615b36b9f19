-- What is visible and what is live. No other code decides either.

local JOIN_BATCH = 1000

local function resolve(story, names)
  local resolved = call('HMGET', story.key .. ':aliases', unpack(names))
  for i, name in ipairs(names) do resolved[i] = resolved[i] or name end
  return resolved
end

-- `names` is the character and then the audience, all resolved.
local function view_of(story, names)
  local distinct, known = {}, {[names[1]] = true}
  for _, name in ipairs(names) do
    if not known[name] then known[name], distinct[#distinct + 1] = true, name end
  end
  table.sort(distinct)
  table.insert(distinct, 1, names[1])
  local id = redis.sha1hex(table.concat(distinct, '\n')):sub(1, 20)
  local key = story.key .. ':view:' .. id
  return {
    story = story,
    id = id,
    key = key,
    names = distinct,
    public = story.key .. ':public',
    private = #distinct == 1 and story.key .. ':seen:' .. names[1] or key .. ':events',
  }
end

-- Brings an audience's shared events up to the head, by walking whichever name has witnessed least
-- since last time. False if that takes more than one batch; the caller then runs again.
local function join(view)
  if #view.names == 1 then return true end
  local story = view.story
  local joined = tonumber(call('HGET', view.key, 'joined')) or 0
  if joined == story.head then return true end
  local shortest, least
  for _, name in ipairs(view.names) do
    local key = story.key .. ':seen:' .. name
    local count = call('ZCOUNT', key, joined + 1, '+inf')
    if not least or count < least then shortest, least = key, count end
  end
  if least == 0 then return true end
  local shared = call('ZRANGEBYSCORE', shortest, joined + 1, '+inf', 'LIMIT', 0, JOIN_BATCH)
  call('HSET', view.key, 'joined', least <= JOIN_BATCH and story.head or shared[#shared])
  for _, name in ipairs(view.names) do
    local key = story.key .. ':seen:' .. name
    if key ~= shortest and #shared > 0 then
      local kept = {}
      for i, seen in ipairs(call('ZMSCORE', key, unpack(shared))) do
        if seen then kept[#kept + 1] = shared[i] end
      end
      shared = kept
    end
  end
  for _, position in ipairs(shared) do call('ZADD', view.private, position, position) end
  return least <= JOIN_BATCH
end

local function count(view, first, last)
  return call('ZCOUNT', view.public, first, last) + call('ZCOUNT', view.private, first, last)
end

local function count_covered(view)
  local covered = 0
  for _, range in ipairs(cjson.decode(call('HGET', view.key, 'covered') or '[]')) do
    covered = covered + count(view, range[1], range[2])
  end
  return covered
end

-- Up to `limit` of the view's positions in a range, ascending: its first, or else its last.
local function positions(view, first, last, limit, from_end)
  -- Most views have only one of the two sets, and a query's spans ask dozens of times.
  if not view.sets then
    view.sets = {}
    for _, key in ipairs({view.public, view.private}) do
      if call('EXISTS', key) == 1 then view.sets[#view.sets + 1] = key end
    end
  end
  local found = {}
  for _, key in ipairs(view.sets) do
    local part = from_end and call('ZREVRANGEBYSCORE', key, last, first, 'LIMIT', '0', limit)
      or call('ZRANGEBYSCORE', key, first, last, 'LIMIT', '0', limit)
    for _, position in ipairs(part) do found[#found + 1] = tonumber(position) end
  end
  table.sort(found)
  if #found <= limit then return found end
  local skip = from_end and #found - limit or 0
  return {unpack(found, skip + 1, skip + limit)}
end

-- For each hit that is in the view and the range: it, and its position amid its neighbours'.
local function spans(view, hits, first, last, reach)
  local found, all, known = {}, {}, {}
  for _, hit in ipairs(hits) do
    local span = positions(view, first, math.min(hit, last), reach + 1, true)
    if span[#span] == hit then
      for _, later in ipairs(positions(view, hit + 1, last, reach)) do span[#span + 1] = later end
      found[#found + 1] = array({hit, array(span)})
      for _, position in ipairs(span) do
        if not known[position] then known[position], all[#all + 1] = true, position end
      end
    end
  end
  return found, fetch(view.story, 'log', all)
end

-- Files a record among the versions of its memory. Returns the number of the one that it replaces:
-- the last one dated by then. The last of all is live.
local function add_version(view, id, date, number)
  local versions = view.key .. ':versions'
  local member = string.format('%s:%012d:%012d', id, date, number)
  local function last_before(bound)
    local found = call('ZREVRANGEBYLEX', versions, '(' .. bound, '[' .. id .. ':', 'LIMIT', 0, 1)[1]
    return found and tonumber(found:sub(-12))
  end
  call('ZADD', versions, 0, member)
  call('HSET', view.key .. ':live', id, last_before(id .. ';'))
  return last_before(member)
end

local function is_live(story, record)
  local live = call('HGET', story.key .. ':view:' .. record.view .. ':live', record.id)
  return tonumber(live) == record.number
end

-- The live versions of some memories, once each, in order. Ids from other views find nothing.
local function memories(view, ids)
  if #ids == 0 then return {} end
  local numbers, known = {}, {}
  for _, number in ipairs(call('HMGET', view.key .. ':live', unpack(ids))) do
    if number and not known[number] then known[number], numbers[#numbers + 1] = true, number end
  end
  return fetch(view.story, 'records', numbers)
end

local function persona_position(story, name)
  return tonumber(call('ZRANGE', story.key .. ':persona:' .. name, -1, -1)[1])
end

-- A character's declared bookmarks: their ids, and the position of each one's latest declaration.
local function declarations(story, name)
  local ids, at = {}, {}
  for _, member in ipairs(call('ZRANGE', story.key .. ':declared:' .. name, 0, -1)) do
    local id, position = member:match('(.*):(.*)')
    if not at[id] then ids[#ids + 1] = id end
    at[id] = tonumber(position)
  end
  return ids, at
end

-- The last position at which a view's memory got something new to work with.
local function last_change(view, last_event, declared_at)
  local last = math.max(last_event, persona_position(view.story, view.names[1]) or 0)
  for _, position in pairs(declared_at) do last = math.max(last, position) end
  return last
end
