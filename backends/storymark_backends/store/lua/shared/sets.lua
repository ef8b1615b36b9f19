-- include lineage
-- Reading a set through a story's lineage, past the members that are not live.
--
-- A member is "{group}{place}{date}{number}{tag}", and may stop after any part. `place` is where
-- it stands in the story, `date` the position from which it counts, and `number` its record's.
-- A group is a memory id and a space; a set that has groups also has "#{id}" for each.

local ORDER = 3 * DIGITS
local LONG_RUN, DEAD_BATCH, ANCESTOR_BATCH = 16, 80, 400
local PAST_SECONDS = 60

local function parse(member, group)
  local at = #group
  local place = tonumber(member:sub(at + 1, at + DIGITS))
  if #member == at + DIGITS then return {member = member, place = place, date = place} end
  return {
    member = member,
    place = place,
    date = tonumber(member:sub(at + DIGITS + 1, at + 2 * DIGITS)),
    number = tonumber(member:sub(at + 2 * DIGITS + 1, at + ORDER)),
    tag = member:sub(at + ORDER + 1),
  }
end

-- What a fork inherits never changes, so anything worked out from it is worked out once.
local function inherited(story, name, work_out)
  local value = call('HGET', story.key .. ':holders', name)
  if not value then
    value = work_out()
    call('HSET', kept(story, ':holders'), name, value)
    spend(story.depth * 2)
  end
  return value
end

-- For `set`, or for each of its groups `ids`: one character for each segment, '1' if it may have
-- members. They start from the parent's, and are stored as they grow. `has` asks one ancestor.
local function flags_of(story, set, ids, has)
  local names, parent = {}, nil
  for j, id in ipairs(ids) do names[j] = set .. id end
  local flags, by_length = call('HMGET', story.key .. ':holders', unpack(names)), {}
  for j = 1, #ids do
    if not flags[j] then
      if parent == nil then parent = like_parent(story) end
      flags[j] = (parent and call('HGET', parent.key .. ':holders', names[j]) or '')
        :sub(1, story.depth - 2)
    end
    if #flags[j] < story.depth then
      by_length[#flags[j]] = append_all(by_length[#flags[j]] or {}, {j})
    end
  end
  for done, alike in pairs(by_length) do
    local asked, at_once = {}, math.ceil(ANCESTOR_BATCH / (4 + #alike))
    for n, j in ipairs(alike) do asked[n] = '#' .. ids[j] end
    for low = done + 1, story.depth - 1, at_once do
      local high, rows, fields = math.min(low + at_once - 1, story.depth - 1), {}, {}
      for i = low, high do rows[#rows + 1] = has(i, asked) end
      for n, j in ipairs(alike) do
        local more = {}
        for k, row in ipairs(rows) do more[k] = row[n] and '1' or '0' end
        flags[j] = flags[j] .. table.concat(more) .. (high == story.depth - 1 and '1' or '')
        fields[2 * n - 1], fields[2 * n] = names[j], flags[j]
      end
      call('HSET', kept(story, ':holders'), unpack(fields))
      spend(#rows * (3 + #alike / 3) + 2 * #alike)
    end
  end
  return flags
end

local function holders(story, set)
  if story.depth == 1 then return '1' end
  story.holders = story.holders or {}
  story.holders[set] = story.holders[set] or flags_of(story, set, {''}, function(i)
    return {call('EXISTS', segment(story, i).key .. set) == 1}
  end)[1]
  return story.holders[set]
end

local function holders_of_groups(story, set, ids)
  local possible, found = holders(story, set), {}
  local flags = possible:find('1') < story.depth and flags_of(story, set, ids, function(i, groups)
    return possible:byte(i) == 49 and call('ZMSCORE', segment(story, i).key .. set, unpack(groups))
      or {}
  end) or {}
  for j, id in ipairs(ids) do found[id] = flags[j] or possible end
  return found
end

-- Runs of dead members are remembered as "{set}\0{last}\0{first}\0{life}", so that 10,000 rerolls
-- are stepped over at once. No member was live more than `life` positions after its place. Only a
-- member that is put inside a run can change it.
local function dead_run_at(key, prefix, group, member)
  local run = call('ZRANGEBYLEX', key,
    '[' .. prefix .. member, '(' .. prefix .. group .. ':', 'LIMIT', 0, 1)[1]
  if not run then return end
  local last, first, life = run:sub(#prefix + 1):match('(%Z*)%z(%Z*)%z(.*)')
  if first:sub(#group + 1, #group + ORDER) <= member:sub(#group + 1, #group + ORDER) then
    return {first = first, last = last, life = tonumber(life), stored = run}
  end
end

local function add_dead_run(story, prefix, first, last, life)
  local key = kept(story, story.past and ':dead:past' or ':dead')
  call('ZREMRANGEBYLEX', key, '[' .. prefix .. first, '(' .. prefix .. last .. '\1')
  call('ZADD', key, 0, prefix .. last .. '\0' .. first .. '\0' .. life)
  if story.past then call('EXPIRE', key, PAST_SECONDS, 'NX') end
end

-- Widens `run` to the whole one that it is part of, and stores that unless it is short.
local function note_dead_run(story, prefix, group, run)
  local key = story.key .. (story.past and ':dead:past' or ':dead')
  if story.past then prefix = story.head .. ' ' .. story.records .. ' ' .. prefix end
  local low = dead_run_at(key, prefix, group, run.first)
  local high = dead_run_at(key, prefix, group, run.last)
  if low then run.first, run.life = low.first, math.max(run.life, low.life) end
  if high then run.last, run.life = high.last, math.max(run.life, high.life) end
  if low and high and low.last == high.last then return end
  if run.length < LONG_RUN and not low and not high then return end
  add_dead_run(story, prefix, run.first, run.last, run.life)
  spend(run.length * 3)
end

-- How far a read of the past may jump from `member`, over what is dead now and was dead by then.
local function long_dead(story, prefix, group, member, forward)
  local run = dead_run_at(story.key .. ':dead', prefix, group, member)
  if not run or parse(member, group).place + run.life > story.head then return member end
  if not forward then return run.first end
  local dead_to = story.head - run.life
  return parse(run.last, group).place <= dead_to and run.last or group .. pad(dead_to) .. ':'
end

local function put(story, set, member, id)
  local key, group = kept(story, set), id and id .. ' ' or ''
  member = group .. member
  call('ZADD', key, 0, member)
  if id then call('ZADD', key, 0, '#' .. id) end
  local prefix = story.id .. set .. '\0'
  local run = dead_run_at(story.key .. ':dead', prefix, group, member)
  if run then
    call('ZREM', story.key .. ':dead', run.stored)
    local below = call('ZREVRANGEBYLEX', key, '(' .. member, '[' .. run.first, 'LIMIT', 0, 1)[1]
    local above = call('ZRANGEBYLEX', key, '(' .. member, '[' .. run.last, 'LIMIT', 0, 1)[1]
    if below then add_dead_run(story, prefix, run.first, below, run.life) end
    if above then add_dead_run(story, prefix, above, run.last, run.life) end
  end
end

local function scan_segment(story, holder, set, query, found)
  local key, group, forward = holder.key .. set, query.group or '', query.forward
  local last = math.min(query.last or holder.head, holder.head)
  local from = '(' .. (query.before or group .. pad(last + 1))
  local to = '[' .. group .. pad(query.first or 0)
  if forward then from, to = to, from end
  local wanted = query.limit - (query.appended and #found or 0)
  local size, run = wanted, nil
  while true do
    local members = call(forward and 'ZRANGEBYLEX' or 'ZREVRANGEBYLEX', key, from, to,
      'LIMIT', '0', size)
    if #members == 0 then return end
    local items, shown = {}, {}
    for i, member in ipairs(members) do
      local item = parse(member, group)
      item.live = item.date <= holder.head and (item.number or 0) <= holder.records
      items[i], shown[#shown + 1] = item, item.live and item or nil
    end
    if query.judge and story.family.revised then query.judge(shown) end
    for _, item in ipairs(items) do
      if item.live then
        found[#found + 1], wanted, run = item, wanted - 1, nil
        if wanted == 0 then return end
      else
        run = run or {first = item.member, last = item.member, length = 0, life = 0}
        run[forward and 'last' or 'first'], run.length = item.member, run.length + 1
        run.life = math.max(run.life, (item.died or 0) - item.place)
      end
    end
    if #members < size then return end
    local reached = members[#members]
    size = math.max(wanted, 2)
    if run then
      local prefix = holder.id .. set .. '\0' .. (query.judged_for or '')
      note_dead_run(story, prefix, group, run)
      reached = forward and run.last or run.first
      if story.past then reached = long_dead(story, prefix, group, reached, forward) end
      size = math.max(size, math.min(run.length, DEAD_BATCH))
    end
    from = '(' .. reached
  end
end

local function earlier(a, b)
  if a.place ~= b.place then return a.place < b.place end
  if a.date ~= b.date then return a.date < b.date end
  if a.number ~= b.number then return a.number < b.number end
  return a.member < b.member
end

local function later(a, b) return earlier(b, a) end

local function keep_first(items, limit, forward)
  table.sort(items, forward and earlier or later)
  for i = #items, limit + 1, -1 do items[i] = nil end
  return items
end

-- Up to `limit` live members of `set`, latest first, or else `forward`. The query may also have
--   first, last, before   bounds: two places, or a member
--   group, holders        one group, and what `holders_of_groups` said of it
--   judge                 a function that sets `live` on some members, and when each `died`
--   judged_for            a view's key, where another view could judge otherwise
--   appended              that each member is in the segment that owns its place
local function scan(story, set, query)
  local found = {}
  if story.depth == 1 then
    scan_segment(story, story, set, query, found)
    return found
  end
  local flags = query.holders or holders(story, set)
  local low = query.first and owner(story, 'head', query.first) or 1
  local high = query.appended and query.last and owner(story, 'head', query.last) or story.depth
  local start, stop, step, unsorted = high, low, -1, false
  if query.forward then start, stop, step = low, high, 1 end
  for i = start, stop, step do
    if flags:byte(i) == 49 and not (story.past and story.too_late[i]) then
      if unsorted and #found >= query.limit then
        keep_first(found, query.limit, query.forward)
        unsorted = false
      end
      local holder, full = segment(story, i), found[query.limit]
      if full and (query.appended or not query.forward and full.place > holder.head) then break end
      local count = #found
      scan_segment(story, holder, set, query, found)
      unsorted = unsorted or not query.appended and count > 0 and #found > count
    end
  end
  return unsorted and keep_first(found, query.limit, query.forward) or found
end

-- The positions in a range whose entries are events.
local function event_places(story, first, last)
  local query = {first = first, last = last, limit = last - first + 1, appended = true}
  local others, places = {}, {}
  for _, item in ipairs(scan(story, ':others', query)) do others[item.place] = true end
  for place = first, last do places[#places + 1] = not others[place] and place or nil end
  return places
end

-- How many members an `appended` set has from the place `first` on.
local function count(story, set, first)
  local function between(low, high)
    local flags, total = holders(story, set), 0
    for i = low, high do
      if flags:byte(i) == 49 then
        local holder = segment(story, i)
        total = total
          + call('ZLEXCOUNT', holder.key .. set, '[' .. pad(first), '(' .. pad(holder.head + 1))
      end
    end
    return total
  end
  local low = owner(story, 'head', first)
  if story.past then return between(low, owner(story, 'head', story.head)) end
  if story.depth - low < 3 then return between(low, story.depth) end
  return between(story.depth, story.depth)
    + inherited(story, first .. set, function() return between(low, story.depth - 1) end)
end
