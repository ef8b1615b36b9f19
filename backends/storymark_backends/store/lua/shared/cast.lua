-- include sets
-- Who is who: personas, aliases, groups and declared bookmarks. There are few of these entries, so
-- a fork takes in those of its ancestors when it is first used, and then has them as its own.

local CAST_BATCH = 25

local function resolve(story, names)
  if #names == 0 then return names end
  local resolved = call('HMGET', story.key .. ':aliases', unpack(names))
  for i, name in ipairs(names) do resolved[i] = resolved[i] or name end
  return resolved
end

local function persona_position(story, name)
  return tonumber(call('ZREVRANGEBYSCORE', story.key .. ':persona:' .. name, story.head, 0,
    'LIMIT', '0', '1')[1])
end

local function persona_of(story, name)
  local position = persona_position(story, name)
  return position and entry_at(story, position)
end

-- A character's declared bookmarks: their ids, and the position of each one's latest declaration.
local function declarations(story, name)
  local ids, at = {}, {}
  for _, member in ipairs(call('ZRANGEBYSCORE', story.key .. ':declared:' .. name, 0,
    story.head)) do
    local id, position = member:match('(.*):(.*)')
    if not at[id] then ids[#ids + 1] = id end
    at[id] = tonumber(position)
  end
  return ids, at
end

-- Each of a group's members has the positions at which they joined it and left it, in turn.
local function comings_and_goings(story, group)
  story.groups = story.groups or {}
  story.groups[group] = story.groups[group]
    or cjson.decode(call('HGET', story.key .. ':groups', group) or '{}')
  return story.groups[group]
end

local function members_at(story, group, position)
  local members = {}
  for name, turns in pairs(comings_and_goings(story, group)) do
    local inside = false
    for _, turn in ipairs(turns) do inside = inside ~= (turn <= position) end
    if inside then members[#members + 1] = name end
  end
  return members
end

local function turn_groups(story, name, before, after, position)
  local turning = {}
  for _, group in ipairs(append_all(distinct(before), distinct(after))) do
    turning[group] = not turning[group] or nil
  end
  for group in pairs(turning) do
    local turns = comings_and_goings(story, group)
    turns[name] = append_all(turns[name] or {}, {position})
    call('HSET', kept(story, ':groups'), group, cjson.encode(turns))
  end
end

-- Who witnesses the event at `position`: its actor, its witnesses, and those whom they stand for.
local function seen_by(story, actor, witnesses, position)
  if story.has_groups == nil then story.has_groups = call('EXISTS', story.key .. ':groups') == 1 end
  local names = append_all(actor ~= cjson.null and {actor} or {}, witnesses)
  names = resolve(story, names)
  for _, name in ipairs(story.has_groups and witnesses or {}) do
    append_all(names, members_at(story, name, position))
  end
  return distinct(names)
end

local function enlist(story, entry)
  local name, position = entry.character, entry.position
  if entry.kind == 'declaration' then
    call('ZADD', kept(story, ':declared:' .. name), position, entry.id .. ':' .. position)
  else
    local before = persona_of(story, name) or {folded_aliases = {}, folded_groups = {}}
    for _, alias in ipairs(before.folded_aliases) do
      call('HDEL', story.key .. ':aliases', alias)
    end
    for _, alias in ipairs(entry.folded_aliases) do
      call('HSET', kept(story, ':aliases'), alias, name)
    end
    turn_groups(story, name, before.folded_groups, entry.folded_groups, position)
    call('ZADD', kept(story, ':persona:' .. name), position, position)
  end
end

-- The story of this name, ready to use.
local function open_story(name)
  local story = story_by_name(name)
  local inherited_head = story.depth > 1 and segment(story, story.depth - 1).head or 0
  while story.cast < inherited_head do
    local items = scan(story, ':cast',
      {first = story.cast + 1, last = inherited_head, limit = CAST_BATCH, forward = true,
        appended = true})
    for _, item in ipairs(items) do enlist(story, entry_at(story, item.place)) end
    story.cast = #items < CAST_BATCH and inherited_head or items[#items].place
    call('HSET', story.key, 'cast', story.cast)
    spend(25 * #items)
  end
  return story
end
