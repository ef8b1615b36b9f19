-- include keys
-- A story is a chain of segments: its ancestors, each cut at a position and a record number, and
-- then itself. Positions and numbers run on from one to the next, so each has one owner. An
-- ancestor also says the earliest date of anything in it, so that a read of the past can skip it.

local ID, DIGITS = 16, 10
local SEGMENT = ID + 3 * DIGITS

local function pad(number)
  return string.format('%010d', number)
end

local function story_by_id(id)
  local key = ROOT .. 'story:' .. id
  local fields =
    call('HMGET', key, 'head', 'records', 'lineage', 'family', 'name', 'noted', 'cast', 'earliest')
  local family_key = ROOT .. 'family:' .. (fields[4] or id)
  local family = call('HMGET', family_key, 'erasures', 'revised', 'pinned', 'forked', 'embedder')
  return {
    id = id,
    key = key,
    exists = fields[1],
    head = tonumber(fields[1]) or 0,
    records = tonumber(fields[2]) or 0,
    lineage = fields[3] or '',
    depth = #(fields[3] or '') / SEGMENT + 1,
    name = fields[5],
    noted = tonumber(fields[6]) or 0,
    cast = tonumber(fields[7]) or 0,
    earliest = tonumber(fields[8]) or 0,
    segments = {},
    family = {
      id = fields[4] or id,
      key = family_key,
      erasures = tonumber(family[1]) or 0,
      revised = family[2],
      pinned = family[3],
      forked = family[4],
      embedder = family[5],
    },
  }
end

-- A story that nobody has written to reads as an empty one, with an empty id.
local function story_by_name(name)
  return story_by_id(call('HGET', ROOT .. 'stories', name) or '')
end

-- One of an ancestor's numbers, as it is written: 1 is its head, 2 its records, 3 its earliest.
local function written(story, i, which)
  local stop = (i - 1) * SEGMENT + ID + which * DIGITS
  return story.lineage:sub(stop - DIGITS + 1, stop)
end

-- From here on, `story` reads as it did at `position`.
local function look_back(story, position)
  story.head, story.past, story.segments, story.versions = position, true, {}, nil
  story.too_late = {}
  for i = 1, story.depth - 1 do story.too_late[i] = tonumber(written(story, i, 3)) > position end
end

local function segment(story, i)
  if i == story.depth then return story end
  if not story.segments[i] then
    local id = story.lineage:sub((i - 1) * SEGMENT + 1, (i - 1) * SEGMENT + ID)
    story.segments[i] = {
      id = id,
      key = ROOT .. 'story:' .. id,
      head = math.min(story.head, tonumber(written(story, i, 1))),
      records = tonumber(written(story, i, 2)),
    }
  end
  return story.segments[i]
end

-- Its parent, if that has all its other ancestors and no more: what holds of those then carries over.
local function like_parent(story)
  local parent = story.depth > 2 and segment(story, story.depth - 1)
  return parent and call('HSTRLEN', parent.key, 'lineage') == #story.lineage - SEGMENT and parent
end

-- The segment that the story `id` is of this one, or nil if it is on another branch.
local function segment_by_id(story, id)
  if id == story.id then return story end
  local at = story.lineage:find(id, 1, true)
  return at and segment(story, (at - 1) / SEGMENT + 1)
end

-- The index of the segment that owns a position (`by` is 'head') or a record (`by` is 'records').
local function owner(story, by, number)
  local low, high = 1, story.depth
  while low < high do
    local middle = math.floor((low + high) / 2)
    if segment(story, middle)[by] >= number then high = middle else low = middle + 1 end
  end
  return low
end

local NUMBERED_BY = {log = 'head', revised = 'head', records = 'records', killed = 'records'}

local function fetch(story, table_name, numbers)
  if #numbers == 0 then return {} end
  if story.depth == 1 then return call('HMGET', story.key .. ':' .. table_name, unpack(numbers)) end
  local by, found, first = NUMBERED_BY[table_name], {}, 1
  while first <= #numbers do
    local i, last = owner(story, by, numbers[first]), first
    local low, high = i > 1 and segment(story, i - 1)[by] or 0, segment(story, i)[by]
    while last < #numbers and numbers[last + 1] > low and numbers[last + 1] <= high do
      last = last + 1
    end
    local key = segment(story, i).key .. ':' .. table_name
    append_all(found, call('HMGET', key, unpack(numbers, first, last)))
    first = last + 1
  end
  return found
end

local function entry_at(story, position)
  return cjson.decode(fetch(story, 'log', {position})[1])
end

-- "position:fingerprint" for each id that the story has, and the segment that has it.
local function find_ids(story, ids)
  local found, owners = {}, {}
  for i = 1, #ids > 0 and story.depth or 0 do
    local holder = segment(story, i)
    for j, stored in ipairs(call('HMGET', holder.key .. ':ids', unpack(ids))) do
      if stored and tonumber(stored:match('%d+')) <= holder.head then
        found[j], owners[j] = stored, holder
      end
    end
  end
  return found, owners
end

-- Each exact cut slows a search. Past these few, Redis alone drops what a story may not see.
local EXACT_CUTS = 4

-- What an index needs in order to search one story of its family, as JSON: the segments that hold
-- most that it may not see, with their cuts, and the ids of the rest. Null if it sees everything.
local function branch_of(story)
  if not (story.past or story.family.revised or story.family.forked) then return 'null' end
  local ids, worst, below = {}, {}, 0
  for at = 1, #story.lineage, SEGMENT do ids[#ids + 1] = story.lineage:sub(at, at + ID - 1) end
  ids[story.depth] = story.id
  for i, size in ipairs(call('HMGET', story.family.key, unpack(ids))) do
    local reach = i == story.depth and story.head + story.records
      or math.min(story.head, written(story, i, 1)) + written(story, i, 2)
    local unseen, at = (size or 0) - (reach - below), #worst + 1
    while at > 1 and worst[at - 1].unseen < unseen do at = at - 1 end
    if unseen > 0 and at <= EXACT_CUTS then
      table.insert(worst, at, {i = i, unseen = unseen})
      worst[EXACT_CUTS + 1] = nil
    end
    below = reach
  end
  table.sort(worst, function(a, b) return a.i > b.i end)
  for j, row in ipairs(worst) do
    local holder = segment(story, row.i)
    worst[j] = string.format('["%s",%d,%d]', table.remove(ids, row.i), holder.head, holder.records)
  end
  return string.format('{"cut":%s,"whole":%s}', array(worst), strings(ids))
end
