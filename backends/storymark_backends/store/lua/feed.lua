#!lua flags=allow-oom
-- include entries
-- What the feed of {family} names after {cursor}, about {limit} items of it; or else what its
-- newest unembedded ranges do. Null if the cursor is gone: Redis has lost its tail, or the family.
-- Each item comes with the positions between which its own story can see it.

local family, cursor = ROOT .. 'family:' .. args.family, args.cursor
local stories, done, items, cuts, ranges, size = {}, {}, {}, {}, {}, 0

-- The first of a story's own marks after a position.
local function marked_after(story, marks, position)
  for at = is_erased(marks) and 1 or 0, #(marks or '') - MARK, MARK do
    local marked = tonumber(marks:sub(at + ID + 1, at + MARK - 1))
    if marks:sub(at + 1, at + ID) == story.id and marked > position then return marked end
  end
end

local function add_item(story, json, born, number, died, more)
  items[#items + 1] = string.format('{"story":"%s","born":%d,"number":%d,"until":%s,%s"stored":%s}',
    story.id, born, number, died or 'null', more or '', json)
end

local function add_entry(story, position, json)
  local place = story.family.revised and tonumber(json:match('"position":(%d+)'))
  local died = place and marked_after(story, fetch(story, 'revised', {place})[1], position)
  local first_set = {}
  if json:find('"sets":{', 1, true) then
    local entry = cjson.decode(json)
    for _, id in ipairs(entry.pins) do
      if tonumber(call('HGET', story.key .. ':questions', question_key(entry, id))) == position then
        first_set[#first_set + 1] = id
      end
    end
  end
  add_item(story, json, position, 0, died, first_set[1] and '"first_set":' .. strings(first_set)
    .. ',')
end

-- All of a story's versions of one memory are one item: the live one, or else the last.
local function add_memory(story, json)
  local record = cjson.decode(json)
  local set, group = ':versions:view:' .. record.view, record.id .. ' '
  local kind, name = record.id:match('[^-]*'), story.id .. set .. group
  if done[name] or kind ~= 'bookmark' and kind ~= 'fact' and kind ~= 'insight' then return end
  done[name] = true
  local first =
    call('ZRANGEBYLEX', story.key .. set, '[' .. group, '(' .. group .. ':', 'LIMIT', 0, 1)[1]
  if not first then
    return add_item(story, cjson.encode({kind = 'erased', id = record.id, view = record.view}), 0,
      0)
  end
  local found, died = {}, nil
  scan_segment(story, story, set, {group = group, limit = 1, judge = judge_records(story)}, found)
  if not found[1] then
    scan_segment(story, story, set, {group = group, limit = 1}, found)
    if not found[1] then return end  -- Its story is being cut back.
    died = marked_after(story, call('HGET', story.key .. ':killed', found[1].number), 0)
  end
  first = parse(first, group)
  add_item(story, call('HGET', story.key .. ':records', found[1].number), first.place, first.number,
    died)
end

local function add_range(id, table_name, first, last)
  size = size + 1
  if table_name == 'cut' then
    cuts[#cuts + 1] = string.format('["%s",%d]', id, first)
    return
  end
  stories[id] = stories[id] or story_by_id(id)
  local story, numbers = stories[id], {}
  for number = first, last do numbers[#numbers + 1] = number end
  for i, json in ipairs(call('HMGET', story.key .. ':' .. table_name, unpack(numbers))) do
    if json and table_name == 'log' then
      add_entry(story, numbers[i], json)
    elseif json then
      add_memory(story, json)
    end
  end
  size = size + (last - first) * (table_name == 'log' and 1 or 3)
end

if cursor then
  if cursor ~= '' and not in_feed(family, cursor) then return 'null' end
  local start = cursor == '' and '-' or '(' .. cursor
  for _, entry in ipairs(call('XRANGE', family .. ':feed', start, '+', 'COUNT', args.limit / 2)) do
    local fields = entry[2]
    add_range(fields[2], fields[4], tonumber(fields[6]), tonumber(fields[8]))
    cursor = entry[1]
    if size >= args.limit then break end
  end
else
  for i, range in ipairs(call('ZREVRANGE', family .. ':unembedded', 0, args.limit / 2)) do
    local id, table_name, first, last = range:match('(.*) (.*) (.*) (.*)')
    add_range(id, table_name, tonumber(first), tonumber(last))
    ranges[i] = range
    if size >= args.limit then break end
  end
  local tip = call('XREVRANGE', family .. ':feed', '+', '-', 'COUNT', 1)[1]
  cursor = tip and tip[1] or ''
end
return object({cursor = cursor, wipes = tonumber(call('HGET', family, 'wipes')) or 0},
  {items = items, cuts = cuts, ranges = strings(ranges)})
