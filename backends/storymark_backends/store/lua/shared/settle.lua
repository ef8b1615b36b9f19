-- include coverage records aside
-- Settling a view: taking in what has been logged since it was last read. A write touches no view,
-- since one event may be in thousands. Each step here stores a cursor, so it can stop anywhere.

local JOIN_BATCH, NOTED_BATCH, REVISION_BATCH, SOURCE_BATCH, WIPE_BATCH = 400, 25, 50, 50, 25

local function own_members(story, set, after, upto, limit)
  return call('ZRANGEBYLEX', story.key .. set, '[' .. pad(after + 1), '(' .. pad(upto + 1),
    'LIMIT', 0, limit)
end

-- Of the view's names, the set of whichever has fewest members after a position, and how many.
local function shortest(view, set, after)
  local found, least
  for _, name in ipairs(view.names) do
    local scoped = set .. ':seen:' .. name
    local size = call('ZLEXCOUNT', view.story.key .. scoped, '[' .. pad(after + 1), '+')
    if not least or size < least then found, least = scoped, size end
  end
  return found, least
end

local function store_cursor(view, name, value)
  view.cursors[name] = value
  call('HSET', kept(view.story, view.scope), name, value)
end

-- An audience's events are those in each name's set.
local function join(view, upto)
  local story = view.story
  while #view.names > 1 and view.cursors.joined < upto do
    local walked, size = shortest(view, ':events', view.cursors.joined)
    if size == 0 then return end
    local limit = math.ceil(JOIN_BATCH / #view.names)
    local shared = own_members(story, walked, view.cursors.joined, upto, limit)
    local reached, walked_size = #shared < limit and upto or tonumber(shared[#shared]), #shared
    for _, name in ipairs(view.names) do
      local set, both = ':events:seen:' .. name, {}
      if set ~= walked and #shared > 0 then
        for i, seen in ipairs(call('ZMSCORE', story.key .. set, unpack(shared))) do
          if seen then both[#both + 1] = shared[i] end
        end
        shared = both
      end
    end
    for _, member in ipairs(shared) do
      call('ZADD', kept(story, ':events' .. view.scope), 0, member)
    end
    store_cursor(view, 'joined', reached)
    spend(walked_size * #view.names)
  end
end

local function take_in(view, position, entry)
  local story, scope = view.story, view.scope
  if entry.pins and entry.seen and #view.names > 0 then
    local shown = holds(view, entry.seen)
    -- Other audiences keep their own answers, but not a fact or insight that is wrong.
    if entry.of == view.names[1] and (shown or not entry.question) or shown and not entry.of then
      file_pins(story, scope, position, entry, shown)
    end
  end
  local revision = revision_in(view, entry)
  if not revision then return end
  local at, target, tag = pad(position), pad(revision.target), pad(0) .. (revision.only or '')
  put(story, ':revisions' .. scope, at .. at .. tag .. ' ' .. revision.target)
  put(story, ':targets' .. scope, target .. at .. tag)
  if revision.held ~= revision.holds then
    put(story, (revision.holds and ':gained' or ':left') .. scope, at)
    if revision.holds then put(story, ':added' .. scope, target .. at) end
  end
  take_back(view, function(step)  -- What it failed on may be what has changed.
    local unread, target = step.unread, revision.target
    return unread and (target == WHOLE_VIEW or unread[2] <= target and target <= unread[3])
  end)
end

local function take_in_noted(view, upto)
  local story = view.story
  while view.cursors.noted < math.min(upto, story.noted) do
    local after, members = view.cursors.noted, {}
    local sets = #view.names == 0 and {':others'}
      or {':noted:public', ':noted:of:' .. view.names[1], (shortest(view, ':noted', after))}
    for _, set in ipairs(sets) do
      append_all(members, own_members(story, set, after, upto, NOTED_BATCH))
    end
    local noted = {}
    for i, member in ipairs(members) do noted[i] = tonumber(member) end
    table.sort(noted)
    for i = 1, math.min(#noted, NOTED_BATCH) do
      local entry = entry_at(story, noted[i])
      take_in(view, noted[i], entry)
      store_cursor(view, 'noted', noted[i])
      spend(20 + 15 * #(entry.pins or {}))
    end
    if #noted < NOTED_BATCH then store_cursor(view, 'noted', upto) end
  end
end

-- A member of `revisions`: its position, its target, and whether it kills only insights.
local function revision_of(item)
  local only, target = item.tag:match('(%a*) (%d+)')
  return {position = item.place, target = tonumber(target), only = only ~= ''}
end

local function kill(view, number, id, position, published)
  local story = view.story
  add_mark(story, 'killed', number, position, 'r')
  call('HDEL', story.key .. ':live' .. view.scope, id)
  if COVERING[kind_of(id)] then
    uncover(view, number)
  elseif id ~= 'focus' and not published[id] and owner(story, 'records', number) == story.depth then
    published[id] = publish(story, 'records', number)
  end
end

local function kill_among(view, items, revisions)
  local published, killed, kills = {}, {}, 0
  for _, item in ipairs(items) do
    local first, id = source_of(item)
    local record = {kind = kind_of(id), date = item.date, sources = {{first, item.place}}}
    local position = not killed[item.number] and killer(revisions, record)
    if position then
      if #revisions > 1 and INSIGHTFUL[record.kind] then  -- An earlier one may hit another range.
        position = killer(revisions, cjson.decode(fetch(view.story, 'records', {item.number})[1]))
      end
      kill(view, item.number, id, position, published)
      killed[item.number], kills = true, kills + 1
    end
  end
  return kills
end

-- For a batch of revisions at a time, walks the view's sources back to their earliest target.
local function apply_revisions(view, upto)
  local story = view.story
  upto = math.min(upto, view.cursors.noted)
  while view.cursors.applied < upto do
    local walk, revisions, lowest = call('HMGET', view.key, 'applying', 'applying_at'), {}, upto
    local set, after = ':revisions' .. view.scope, view.cursors.applied
    for i, member in ipairs(own_members(story, set, after, walk[1] or upto, REVISION_BATCH)) do
      revisions[i] = revision_of(parse(member, ''))
      lowest = math.min(lowest, revisions[i].target)
    end
    if #revisions == 0 then return store_cursor(view, 'applied', upto) end

    local query = {first = lowest, before = walk[2], limit = SOURCE_BATCH}
    local items = latest(view, 'sources', query)
    local kills, last = kill_among(view, items, revisions), revisions[#revisions].position
    if #items == SOURCE_BATCH then
      call('HSET', view.key, 'applying', last, 'applying_at', items[#items].member)
    else
      call('HDEL', view.key, 'applying', 'applying_at')
      store_cursor(view, 'applied', last)
    end
    spend(#items * (2 + #revisions / 10) + 8 * kills + 2 * #revisions + story.depth)
  end
end

-- Whether the view would hold an erased event, had it not been erased.
local function has_lost(view, place)
  local position, flag = last_mark(view.story, fetch(view.story, 'revised', {place})[1])
  if flag == 'r' then return false end
  local entry = entry_at(view.story, position or place)
  return entry.kind ~= 'pin' and holds(view, entry.seen)
end

-- Wipes the story's own records, live or not, that were made from erased entries.
local function apply_erasures(view)
  local story, sources = view.story, view.story.key .. ':sources' .. view.scope
  while view.cursors.erased < story.family.erasures do
    local walk, done = call('HMGET', view.key, 'erasing', 'erasing_at'), view.cursors.erased
    local upto = tonumber(walk[1]) or math.min(done + REVISION_BATCH, story.family.erasures)
    local erasures, lowest = {}, story.head
    for _, json in ipairs(call('LRANGE', story.family.key .. ':erasures', done, upto - 1)) do
      local erasure = cjson.decode(json)
      if erases_from(view, erasure) then
        erasures[#erasures + 1] = {position = math.huge, target = erasure.position}
        lowest = math.min(lowest, erasure.position)
      end
    end

    local from, wiped = walk[2] and '(' .. walk[2] or '[' .. pad(lowest), 0
    local members = #erasures > 0
      and call('ZRANGEBYLEX', sources, from, '+', 'LIMIT', 0, WIPE_BATCH) or {}
    for _, member in ipairs(members) do
      local item = parse(member, '')
      if killer(erasures, {date = 0, sources = {{source_of(item), item.place}}}) then
        wipe_record(story, item.number)
        wiped = wiped + 1
      end
    end
    if #members == WIPE_BATCH then
      call('HSET', kept(story, view.scope), 'erasing', upto, 'erasing_at', members[#members])
    else
      store_cursor(view, 'erased', upto)
      call('HDEL', view.key, 'erasing', 'erasing_at')
      for _, erasure in ipairs(erasures) do
        if has_lost(view, erasure.target) then call('HINCRBY', view.key, 'lost', 1) end
      end
      if #erasures > 0 then
        call('HSET', view.key, 'last_erased', upto)
        call('HDEL', view.key, 'asked', 'served')
        call('UNLINK', story.key .. ':live' .. view.scope)
        forget_coverage(view)
      end
    end
    spend(5 * (upto - done) + #members * (1 + #erasures / 10) + 30 * wiped)
  end
end

local CURSORS = {'joined', 'noted', 'applied', 'erased', 'ancestors', 'ancestors_erased'}

local function with_cursors(view)
  view.cursors = {}
  for i, value in ipairs(call('HMGET', view.key, unpack(CURSORS))) do
    view.cursors[CURSORS[i]] = tonumber(value) or 0
  end
  return view
end

local function catch_up(view, upto)
  apply_erasures(view)
  join(view, upto)
  take_in_noted(view, upto)
  apply_revisions(view, upto)
end

-- The view of `names`, ready to read. An ancestor's part is settled once, for all of its forks.
local function settled_view(story, names)
  local view = with_cursors(view_of(story, names))
  local erasures = story.family.erasures
  local done = view.cursors.ancestors_erased == erasures and view.cursors.ancestors or 0
  local parent = done == 0 and like_parent(story)
  if parent then
    local its = call('HMGET', parent.key .. view.scope, 'ancestors', 'ancestors_erased')
    done = tonumber(its[2]) == erasures and tonumber(its[1]) or 0
  end
  for i = done + 1, story.depth - 1 do
    local ancestor = segment(story, i)
    catch_up(with_cursors(view_of(story_by_id(ancestor.id), names)), ancestor.head)
    call('HSET', kept(story, view.scope), 'ancestors', i, 'ancestors_erased', erasures)
    spend(20)
  end
  catch_up(view, story.head)
  return view
end
