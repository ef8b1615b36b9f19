-- Writing to the log.

-- An index takes in one feed entry at a time, holding the GIL, so each must be small.
local FEED_BATCH = 100

-- `ref` is {name, folded, new_id}. A story exists from its first entry on.
local function story_to_write(ref)
  local story = story_by_name(ref.folded)
  return story.id == '' and story_by_id(ref.new_id) or story
end

-- `bodies` are JSON objects; each is stored with its position in front.
local function write_entries(story, ref, bodies)
  if #bodies == 0 then return end
  if story.head == 0 then
    call('HSET', ROOT .. 'stories', ref.folded, story.id)
    call('HSET', story.key, 'name', ref.name)
  end
  local fields, first = {}, story.head + 1
  for i, body in ipairs(bodies) do
    local position = string.format('%d', story.head + i)
    fields[2 * i - 1], fields[2 * i] = position, '{"position":' .. position .. ',' .. body:sub(2)
  end
  story.head = story.head + #bodies
  call('HSET', story.key .. ':log', unpack(fields))
  call('HSET', story.key, 'head', story.head)
  for start = first, story.head, FEED_BATCH do
    publish(story, 'log', start, math.min(start + FEED_BATCH - 1, story.head))
  end
end

-- Each event is {id, fingerprint, body, folded witnesses or null, size of its text}. Returns the
-- new ones, and the indexes of those whose id is taken by other content. The rest are repeats.
local function sift(story, events)
  local ids, fresh, conflicts, batch = {}, {}, {}, {}
  for i, event in ipairs(events) do ids[i] = event[1] end
  for i, stored in ipairs(fetch(story, 'ids', ids)) do
    local event = events[i]
    local known = stored and stored:match(':(.*)') or batch[event[1]]
    if not known then
      batch[event[1]], fresh[#fresh + 1] = event[2], event
    elseif known ~= event[2] then
      conflicts[#conflicts + 1] = i
    end
  end
  return fresh, conflicts
end

local function write_events(story, ref, events)
  if #events == 0 then return end
  local bodies, ids, sets, bytes = {}, {}, {}, 0
  local function add(set, position)
    local members = sets[set] or {}
    sets[set] = members
    local size = #members
    members[size + 1], members[size + 2] = position, position
  end
  for i, event in ipairs(events) do
    local position, body, witnesses = string.format('%d', story.head + i), event[3], event[4]
    ids[2 * i - 1], ids[2 * i] = event[1], position .. ':' .. event[2]
    bytes = bytes + event[5]
    if witnesses == cjson.null then
      add(':public', position)
    else
      local seen, known = {}, {}
      for _, name in ipairs(#witnesses > 0 and resolve(story, witnesses) or {}) do
        if not known[name] then
          known[name], seen[#seen + 1] = true, name
          add(':seen:' .. name, position)
        end
      end
      body = '{"seen":' .. strings(seen) .. ',' .. body:sub(2)
    end
    bodies[i] = body
  end
  write_entries(story, ref, bodies)
  call('HSET', story.key .. ':ids', unpack(ids))
  for set, members in pairs(sets) do call('ZADD', story.key .. set, unpack(members)) end
  call('HINCRBY', story.key, 'events', #events)
  call('HINCRBY', story.key, 'bytes', bytes)
end
