-- include lineage
-- What is visible and what is live. No other code decides either.

-- A mark is a story's id, a position there, and 'e' for an edit or 'r' for a retraction. The marks
-- of an erased entry follow a '!', which holds for every branch and every position.
local MARK = ID + DIGITS + 1
local WHOLE_VIEW = 0
local INSIGHTFUL = {insight = true, reflection = true}

local function add_mark(story, table_name, number, position, flag)
  local key = kept(segment(story, owner(story, NUMBERED_BY[table_name], number)), ':' .. table_name)
  call('HSET', key, number, (call('HGET', key, number) or '') .. story.id .. pad(position) .. flag)
end

local function last_mark(story, marks)
  for at = #marks - MARK, 0, -MARK do
    local marker = segment_by_id(story, marks:sub(at + 1, at + ID))
    local position = tonumber(marks:sub(at + ID + 1, at + MARK - 1))
    if marker and position <= marker.head then return position, marks:sub(at + MARK, at + MARK) end
  end
end

local function is_erased(marks)
  return marks and marks:sub(1, 1) == '!'
end

-- By place: the position of the entry that an event or pin now reads as, or false if it is gone;
-- and that of its last revision.
local function versions(story, places)
  story.versions = story.versions or {known = {}, revised = {}}
  local known, revised, unknown = story.versions.known, story.versions.revised, {}
  for _, place in ipairs(places) do
    if known[place] == nil then known[place], unknown[#unknown + 1] = place, place end
  end
  for i, marks in ipairs(story.family.revised and fetch(story, 'revised', unknown) or {}) do
    if marks then
      local position, flag = last_mark(story, marks)
      known[unknown[i]] = not is_erased(marks) and flag ~= 'r' and (position or unknown[i])
      revised[unknown[i]] = position
    end
  end
  return known, revised
end

-- The entries at these places as they now read, without those that are gone.
local function entries(story, places)
  if not story.family.revised then return fetch(story, 'log', places) end
  local current, positions = versions(story, places), {}
  for _, place in ipairs(places) do positions[#positions + 1] = current[place] or nil end
  return fetch(story, 'log', positions)
end

-- `names` is the character and then the audience, all resolved. With none, it is the whole story.
local function view_of(story, names)
  names = distinct(names)
  local hashes = {}
  for i = 2, #names do hashes[i - 1] = redis.sha1hex(names[i]) end
  table.sort(hashes)  -- Names themselves would sort by the locale of Redis.
  local id = redis.sha1hex((names[1] or '') .. '\n' .. table.concat(hashes)):sub(1, 20)
  local scope = ':view:' .. id
  return {
    story = story,
    id = id,
    names = names,
    scope = scope,
    key = story.key .. scope,
    private = #names == 1 and ':seen:' .. names[1] or scope,
  }
end

-- `seen` is who witnessed something; nil is everyone.
local function holds(view, seen)
  if not seen then return true end
  local missing, left = {}, #view.names
  for _, name in ipairs(view.names) do missing[name] = true end
  for _, name in ipairs(seen) do
    if missing[name] then missing[name], left = nil, left - 1 end
  end
  return left == 0
end

-- What an entry revises in a view: its `target`, whether that kills `only` insights, and whether
-- the view `held` the event before and `holds` it now. Nil if it is no concern of the view's.
local function revision_in(view, entry)
  if entry.of then  -- A rebuild, or a correction that was made or taken back.
    return entry.of == view.names[1] and entry.target
      and {target = entry.target, only = entry.only} or nil
  end
  if not entry.target then return end
  local held = holds(view, entry.was)
  local now_holds = entry.kind == 'edit' and holds(view, entry.seen)
  return (held or now_holds) and {target = entry.target, held = held, holds = now_holds} or nil
end

-- The position of the first of `revisions` that kills a record: one that the record did not know
-- of, and whose target is among its sources.
local function killer(revisions, record)
  for _, revision in ipairs(revisions) do
    if record.date < revision.position and (not revision.only or INSIGHTFUL[record.kind]) then
      local target = revision.target
      for _, range in ipairs(record.sources) do
        if target == WHOLE_VIEW or range[1] <= target and target <= range[2] then
          return revision.position
        end
      end
    end
  end
end

-- An erasure reaches every story that has its entry, and every view that held any version of it.
local function erases_from(view, erasure)
  local holder = segment_by_id(view.story, erasure.story)
  for _, version in ipairs(holder and erasure.position <= holder.head and erasure.versions or {}) do
    if revision_in(view, version) then return true end
  end
end

local function judge_events(view)
  return function(items)
    local current, revised = versions(view.story, column(items, 'place'))
    local edited, edits = {}, {}
    for _, item in ipairs(items) do
      local position = current[item.place]
      item.live, item.died = position and true, revised[item.place]
      if position and position ~= item.place then
        edited[#edited + 1], edits[#edits + 1] = item, position
      end
    end
    for i, json in ipairs(fetch(view.story, 'log', edits)) do
      edited[i].live = holds(view, cjson.decode(json).seen)
    end
  end
end

local function judge_pins(story)
  return function(items)
    local current, revised = versions(story, column(items, 'place'))
    for _, item in ipairs(items) do
      item.live, item.died = current[item.place] == item.date, revised[item.place]
    end
  end
end

local function judge_records(story)
  return function(items)
    for i, marks in ipairs(fetch(story, 'killed', column(items, 'number'))) do
      items[i].died = marks and last_mark(story, marks)
      items[i].live = not items[i].died
    end
  end
end

-- A pin outranks the model's record, unless it only gave a bookmark an answer to go on from.
local function outranks(pin, record)
  return pin and not (record and pin.tag == 'open' and record.place > pin.place)
end
