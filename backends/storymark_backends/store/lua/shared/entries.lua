-- include cast rules records
-- Writing to the log. Each entry has a `position`; a revision's is that of what it revises.

-- `ref` is {name, folded, new_id}. A story exists from its first entry on.
local function story_to_write(ref)
  local story = open_story(ref.folded)
  if story.exists then return story end
  story = story_by_id(ref.new_id)
  story.new = ref
  return story
end

local function give_name(story, ref)
  call('HSET', ROOT .. 'stories', ref.folded, story.id)
  call('HSET', story.key, 'name', ref.name)
end

-- `fields` is JSON text, such as '"a":1'.
local function with_fields(fields, body)
  return '{' .. fields .. ',' .. body:sub(2)
end

local function write_log(story, bodies)
  if story.new then give_name(story, story.new) end
  local fields, first = {}, story.head + 1
  for i, body in ipairs(bodies) do
    fields[2 * i - 1], fields[2 * i] = string.format('%d', story.head + i), body
  end
  story.head, story.new = story.head + #bodies, nil
  call('HSET', kept(story, ':log'), unpack(fields))
  call('HSET', story.key, 'head', story.head)
  publish_new(story, 'log', first, story.head)
end

-- The scopes in which views find a revision or a private pin.
local function noted_in(entry)
  if entry.of then return {':of:' .. entry.of} end
  if entry.target and (not entry.was or entry.kind == 'edit' and not entry.seen) then
    return {':public'}
  end
  local scopes = distinct(append_all(append_all({}, entry.seen or {}), entry.was or {}))
  for i, name in ipairs(scopes) do scopes[i] = ':seen:' .. name end
  return scopes
end

-- A question that the game sets is indexed once for each list of witnesses, not once each turn.
local function question_key(entry, id)
  return id .. ' ' .. (entry.seen and redis.sha1hex(table.concat(entry.seen, '\n')) or '')
end

-- Files anything but a plain event in the sets that it belongs in.
local function file_entry(story, position, entry)
  local at = pad(position)
  if entry.kind then call('ZADD', kept(story, ':others'), 0, at) end
  if entry.kind == 'pin' then call('ZADD', kept(story, ':pins'), 0, at) end
  if entry.character then
    call('ZADD', kept(story, ':cast'), 0, at)
    enlist(story, entry)
  end
  if entry.pins then
    call('HSET', story.family.key, 'pinned', 1)
    if not entry.seen then file_pins(story, ':public', position, entry, true) end
    for _, id in ipairs(entry.sets and entry.pins or {}) do
      call('HSETNX', kept(story, ':questions'), question_key(entry, id), position)
    end
  end
  if entry.target or entry.kind == 'retraction' then
    story.family.revised = true
    call('HSET', story.family.key, 'revised', 1)
    call('HINCRBY', story.family.key, story.id, 1)  -- What it revises is now unseen too.
  end
  if entry.target or entry.pins and entry.seen then
    for _, scope in ipairs(noted_in(entry)) do
      call('ZADD', kept(story, ':noted' .. scope), 0, at)
    end
    call('HSET', story.key, 'noted', position)
  end
end

local function write_entry(story, body, place)
  body = with_fields(string.format('"position":%d', place or story.head + 1), body)
  write_log(story, {body})
  file_entry(story, story.head, cjson.decode(body))
end

-- A row is an event or a pin: {id, fingerprint, body, folded witnesses or null, folded actor or
-- null, size of its text, 'event', 'sets' or 'pin'}. Returns the new ones, and for each whose id is
-- taken by other content, its index and what has the id. The rest are repeats.
local function sift(story, rows)
  local fresh, conflicts, batch = {}, {}, {}
  local stored = find_ids(story, column(rows, 1))
  for i, row in ipairs(rows) do
    local known, state = batch[row[1]], 'event'
    if stored[i] then
      local place, fingerprint = stored[i]:match('(.*):(.*)')
      local marks = story.family.revised and fetch(story, 'revised', {tonumber(place)})[1]
      local position, flag = last_mark(story, marks or '')
      -- Nothing is left to compare an erased one with, and it must not come back.
      known = is_erased(marks) and row[2] or position and entry_at(story, position).fingerprint
        or fingerprint
      state = flag == 'r' and 'retracted' or state
    end
    if not known then
      batch[row[1]], fresh[#fresh + 1] = row[2], row
    elseif known ~= row[2] then
      conflicts[#conflicts + 1] = {i, state}
    end
  end
  return fresh, conflicts
end

local function with_seen(body, seen)
  return seen and with_fields('"seen":' .. strings(seen), body) or body
end

-- With `resolved`, each row's witnesses are already all who saw it.
local function write_rows(story, rows, resolved)
  if #rows == 0 then return end
  local bodies, ids, sets, bytes, first = {}, {}, {}, 0, story.head
  for i, row in ipairs(rows) do
    local position, seen = first + i, row[4] ~= cjson.null and row[4] or nil
    if seen and not resolved then seen = seen_by(story, row[5], seen, position) end
    bodies[i] = with_fields(string.format('"position":%d', position), with_seen(row[3], seen))
    ids[2 * i - 1], ids[2 * i] = row[1], string.format('%d:%s', position, row[2])
    bytes = bytes + row[6]
    local at = pad(position)
    for _, name in ipairs(row[7] == 'pin' and {} or seen or {false}) do
      local members = sets[name] or {}
      local size = #members
      sets[name], members[size + 1], members[size + 2] = members, '0', at
    end
  end
  write_log(story, bodies)
  call('HSET', kept(story, ':ids'), unpack(ids))
  for name, members in pairs(sets) do
    call('ZADD', kept(story, name and ':events:seen:' .. name or ':events:public'), unpack(members))
  end
  call('HINCRBY', story.key, 'rows', #rows)
  call('HINCRBY', story.key, 'bytes', bytes)
  for i, row in ipairs(rows) do
    if row[7] ~= 'event' then file_entry(story, first + i, cjson.decode(bodies[i])) end
  end
end

-- What a retraction must say for views to tell whether it concerns them. No record rests on lore.
local function retraction_of(entry)
  local is_lore = entry.kind == 'pin' and not entry.of
  return {kind = 'retraction', target = not is_lore and entry.position or nil, was = entry.seen,
    of = entry.of}
end

local function write_revision(story, place, version, body, flag)
  write_entry(story, body, place)
  add_mark(story, 'revised', place, story.head, flag)
  story.versions = nil
  if owner(story, 'head', version) == story.depth then publish(story, 'log', version) end
end

-- Each of these takes the position of the entry that the event or pin now reads as.
local function write_retraction(story, version)
  local entry = entry_at(story, version)
  local retraction = retraction_of(entry)
  retraction.fingerprint = entry.fingerprint
  write_revision(story, entry.position, version, cjson.encode(retraction), 'r')
end

local function write_edit(story, version, row, seen)
  local entry = entry_at(story, version)
  local fields =
    string.format('"kind":"edit","target":%d,"fingerprint":"%s"', entry.position, row[2])
  if entry.seen then fields = fields .. ',"was":' .. strings(entry.seen) end
  write_revision(story, entry.position, version, with_fields(fields, with_seen(row[3], seen)), 'e')
end
