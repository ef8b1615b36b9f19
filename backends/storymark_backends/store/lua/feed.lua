#!lua flags=allow-oom
-- include keys rules
-- The log entries and live records that the feed of {story} names after {cursor}, about {limit} of
-- them; or else those in one {range}. Null if the cursor is gone: Redis has lost its tail.

local story = story_by_id(args.story)
local feed, cursor = story.key .. ':feed', args.cursor
local wanted, size = {log = {}, records = {}}, 0

local function want(table_name, first, last)
  local numbers = wanted[table_name]
  for number = tonumber(first), tonumber(last) do numbers[#numbers + 1] = number end
  size = size + last - first + 1
end

if args.range then
  want(unpack(args.range))
else
  if cursor ~= '' and not in_feed(story, cursor) then return 'null' end
  local start = cursor == '' and '-' or '(' .. cursor
  for _, entry in ipairs(call('XRANGE', feed, start, '+', 'COUNT', args.limit)) do
    local fields = entry[2]
    want(fields[2], fields[4], fields[6])
    cursor = entry[1]
    if size >= args.limit then break end
  end
end

local records = {}
for _, json in ipairs(fetch(story, 'records', wanted.records)) do
  if is_live(story, cjson.decode(json)) then records[#records + 1] = json end
end
return object({cursor = cursor or ''}, {
  entries = fetch(story, 'log', wanted.log),
  records = records,
})
