-- include views
-- Which ranges of a view have been read for facts (`chunk`) and for insights (`reflection`). This
-- is a cache over the live records of those two kinds, so that a pass need not list them.

local SURVEY_BATCH = 25
local COVERING = {chunk = true, reflection = true}

local function with_range(ranges, first, last, present)
  local before, after = {}, {}
  for _, range in ipairs(ranges) do
    if range[1] < first then before[#before + 1] = {range[1], math.min(range[2], first - 1)} end
    if range[2] > last then after[#after + 1] = {math.max(range[1], last + 1), range[2]} end
  end
  if present then
    if #before > 0 and before[#before][2] == first - 1 then first = table.remove(before)[1] end
    if #after > 0 and after[1][1] == last + 1 then last = table.remove(after, 1)[2] end
    before[#before + 1] = {first, last}
  end
  return append_all(before, after)
end

local function cover(view, records, present)
  local kind = records[1].kind
  local ranges, events = cjson.decode(call('HGET', view.key, kind) or '[]'), 0
  for _, record in ipairs(records) do
    ranges = with_range(ranges, record.range[1], record.range[2], present)
    events = events + (record.events or 0)
  end
  call('HSET', kept(view.story, view.scope), kind, strings(ranges))
  call('HINCRBY', view.key, 'covered', present and events or 0 - events)
end

local function forget_coverage(view)
  call('HDEL', view.key, 'surveyed', 'covered', 'chunk', 'reflection', 'chunk_at', 'reflection_at')
end

local function uncover(view, number)
  if call('HEXISTS', view.key, 'surveyed') == 0 then return forget_coverage(view) end
  cover(view, {cjson.decode(fetch(view.story, 'records', {number})[1])}, false)
end

local function survey(view)
  if view.story.head == 0 or call('HEXISTS', view.key, 'surveyed') == 1 then return end
  for kind in pairs(COVERING) do
    while true do
      local items =
        latest(view, kind, {limit = SURVEY_BATCH, before = call('HGET', view.key, kind .. '_at')})
      if #items == 0 then break end
      local records = fetch(view.story, 'records', column(items, 'number'))
      for i, json in ipairs(records) do records[i] = cjson.decode(json) end
      cover(view, records, true)
      call('HSET', view.key, kind .. '_at', items[#items].member)
      spend(10 * #items + view.story.depth)
    end
  end
  call('HSET', kept(view.story, view.scope), 'surveyed', 1)
  make_room()
end
