#!lua flags=allow-oom
-- include settle
-- The records of the story with the id {story}, at {limit} numbers {after} one, that it can see at
-- {position}; and the names of their views. Or how far the story with this {name} reaches now.

local story = args.name and story_by_name(args.name) or story_by_id(args.story)
if not story.name then return 'null' end
if args.name then
  return cjson.encode({id = story.id, name = story.name, position = story.head,
    records = story.records})
end
local numbers, views, found = {}, {}, {}
for i = 1, args.limit do numbers[i] = args.after + i end
for i, json in ipairs(fetch(story, 'records', numbers)) do
  local holder, key =
    segment(story, owner(story, 'records', numbers[i])), json:match('"view":"(%x*)"')
  -- Settling wipes what was made from erased entries, so the records are read after it.
  views[key] = views[key]
    or settled_view(story, cjson.decode(call('HGET', holder.key .. ':view:' .. key, 'names'))).names
  json = call('HGET', holder.key .. ':records', numbers[i])
  local date = tonumber(json:match('^{"number":%d+,"view":"%x*","date":(%d+)'))
  if date and date <= math.min(holder.head, args.position) then found[#found + 1] = json end
end
return object({views = views}, {records = found})
