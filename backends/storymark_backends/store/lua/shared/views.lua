-- include rules cast
-- Reading a view that is settled: its events, and its memories.

local MOST_SETS = 32

local function may_have(story, set)
  return holders(story, set):find('1') < story.depth or call('EXISTS', story.key .. set) == 1
end

-- Up to `limit` of the view's positions in a range, ascending: its first, or else its last.
local function positions(view, first, last, limit, from_end)
  local story = view.story
  -- Most views have only one of these sets, and a query's spans ask dozens of times.
  if not view.sets then
    local sets, added = {}, ':added' .. view.scope
    for _, set in ipairs({':events:public', ':events' .. view.private}) do
      if may_have(story, set) then sets[set] = true end
    end
    if story.family.revised and may_have(story, added) then sets[added] = false end
    view.sets, view.judge = sets, judge_events(view)
  end
  local found
  for set, appended in pairs(view.sets) do
    local query = {first = first, last = last, limit = limit, forward = not from_end,
      judge = view.judge, appended = appended, judged_for = appended and view.id}
    -- An event that edits took out and brought back has a member for each time.
    local places, items
    repeat
      items = scan(story, set, query)
      places = appended and column(items, 'place') or distinct(column(items, 'place'))
      local enough = #places >= limit or #items < query.limit
      query.limit = query.limit * 2
    until enough
    found = found and distinct(append_all(found, places)) or places
  end
  found = found or {}
  table.sort(found)
  if #found <= limit then return found end
  local skip = from_end and #found - limit or 0
  return {unpack(found, skip + 1, skip + limit)}
end

-- For each hit that is in the view and the range: it, and its position amid its neighbours'.
local function spans(view, hits, first, last, reach)
  local found, all, size, misses = {}, {}, 2 * reach + 1, 0
  if #hits > 0 then make_room() end
  for _, hit in ipairs(hits) do
    -- In most views a line's neighbours are next to it, and one read gets them all.
    local span = misses <= #found / 2 + 1
      and positions(view, math.max(first, hit - reach), math.min(last, hit + reach), size) or {}
    if #span < size then
      span, misses = positions(view, first, math.min(hit, last), reach + 1, true), misses + 1
      span = span[#span] == hit and append_all(span, positions(view, hit + 1, last, reach))
    end
    if span then
      found[#found + 1] = array({hit, array(span)})
      append_all(all, span)
    end
  end
  return found, entries(view.story, distinct(all))
end

local function count_appended(view, first)
  local story = view.story
  if #view.names == 0 then return story.head - first + 1 - count(story, ':others', first) end
  return count(story, ':events:public', first) + count(story, ':events' .. view.private, first)
end

local function count_revisions(view, set, first)
  return view.story.family.revised and count(view.story, set .. view.scope, first) or 0
end

local function count_events(view)
  return count_appended(view, 1) + count_revisions(view, ':gained', 1)
    - count_revisions(view, ':left', 1) - (call('HGET', view.key, 'lost') or 0)
end

local function count_since(view, position)
  return count_appended(view, position + 1) + count_revisions(view, ':revisions', position + 1)
end

local function last_revision(view)
  local query = {limit = 1, appended = true}
  local last = view.story.family.revised and scan(view.story, ':revisions' .. view.scope, query)[1]
  return last and last.place or 0
end

-- Adds to `found`, by id, the latest live member of each of these groups.
local function latest_of_groups(story, set, ids, judge, found)
  if #ids == 0 or not may_have(story, set) then return found end
  local flags, names = holders_of_groups(story, set, ids), {}
  for i, id in ipairs(ids) do names[i] = '#' .. id end
  for i, own in ipairs(call('ZMSCORE', story.key .. set, unpack(names))) do
    local id = ids[i]
    if own or flags[id]:find('1') < story.depth then
      local item =
        scan(story, set, {group = id .. ' ', holders = flags[id], limit = 1, judge = judge})[1]
      if item and not (found[id] and later(found[id], item)) then found[id] = item end
    end
  end
  return found
end

-- By id: the model's live version of each memory, as its number and place.
local function live_records(view, ids)
  local story, found, missing = view.story, {}, {}
  local cache = ':live' .. view.scope
  local cached = story.past and {} or call('HMGET', story.key .. cache, unpack(ids))
  for i, id in ipairs(ids) do
    if cached[i] then
      found[id] = {number = tonumber(cached[i]:sub(1, DIGITS)),
        place = tonumber(cached[i]:sub(-DIGITS))}
    else
      missing[#missing + 1] = id
    end
  end
  local fresh =
    latest_of_groups(story, ':versions' .. view.scope, missing, judge_records(story), {})
  for id, item in pairs(fresh) do
    found[id] = item
    if not story.past then
      call('HSET', kept(story, cache), id, pad(item.number) .. pad(item.place))
    end
  end
  return found
end

-- By id: the live version of each memory, whether a record or a pin. A pin has no number.
local function live_versions(view, ids)
  if #ids == 0 then return {} end
  local story, found, pins = view.story, live_records(view, ids), {}
  for _, scope in ipairs(story.family.pinned and {':public', view.scope} or {}) do
    latest_of_groups(story, ':pinned' .. scope, ids, judge_pins(story), pins)
  end
  for id, pin in pairs(pins) do
    if outranks(pin, found[id]) then found[id], pin.number = pin, nil end
  end
  return found
end

-- The live versions of some memories, once each, in order. Ids from other views find nothing.
local function memories(view, ids, live)
  ids = distinct(ids)
  live = live or live_versions(view, ids)
  local numbers, found = {}, {}
  for _, id in ipairs(ids) do numbers[#numbers + 1] = live[id] and live[id].number or nil end
  local records, taken = fetch(view.story, 'records', numbers), 0
  for _, id in ipairs(ids) do
    local version = live[id]
    if version and version.number then
      taken = taken + 1
      found[#found + 1] = records[taken]
    elseif version then
      local entry = version.tag == 'hidden' and 'null'
        or fetch(view.story, 'log', {version.date})[1]
      found[#found + 1] = string.format('{"id":%s,"date":%d,"pin":%s}',
        cjson.encode(id), version.date, entry)
    end
  end
  return found
end

-- The latest members that a view has of one kind: of record, or `pins` or `sets`. Each one's tag
-- is its memory's id.
local function latest(view, kind, query)
  local story = view.story
  if kind ~= 'pins' and kind ~= 'sets' then
    query.judge = judge_records(story)
    return scan(story, ':' .. kind .. view.scope, query)
  end
  if not story.family.pinned then return {} end
  query.judge = judge_pins(story)
  local public = scan(story, ':' .. kind .. ':public', query)
  return keep_first(append_all(public, scan(story, ':' .. kind .. view.scope, query)), query.limit)
end

-- The ids of the questions set most lately. One that is set every turn must not crowd out the
-- rest, so while there are few, it is all of them.
local function set_lately(view)
  local story, ids = view.story, column(latest(view, 'sets', {limit = MOST_SETS}), 'tag')
  if #ids < MOST_SETS then return ids end
  local function questions(set, low, high)
    local names = {}
    for i = low, high do
      names = distinct(append_all(names, call('ZRANGEBYLEX', segment(story, i).key .. set,
        '[#bookmark-', '(#bookmark.', 'LIMIT', 0, MOST_SETS + 1)))
      if #names > MOST_SETS then return '' end
    end
    return table.concat(names)
  end
  for _, set in ipairs({':pinned:public', ':pinned' .. view.scope}) do
    local names = questions(set, story.depth, story.depth) .. (story.depth == 1 and ''
      or inherited(story, 'questions' .. set,
        function() return questions(set, 1, story.depth - 1) end))
    for id in names:gmatch('#([^#]+)') do ids[#ids + 1] = id end
  end
  return ids
end

-- The last position at which a view's memory got something new to work with.
local function last_change(view, last_event, declared_at)
  local last =
    math.max(last_event, last_revision(view), persona_position(view.story, view.names[1]) or 0)
  for _, position in pairs(declared_at) do last = math.max(last, position) end
  return last
end
