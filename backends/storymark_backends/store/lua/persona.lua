#!lua
-- include keys rules entries
-- Logs the persona {body} of the character {name}, and points {aliases} at them.

local story = story_to_write(args.story)
local aliases = story.key .. ':aliases'
local name = resolve(story, {args.name})[1]
if name ~= args.name then return cjson.encode({alias_of = name}) end

for i, alias in ipairs(args.aliases) do
  -- Joining two characters would hand one the other's secrets.
  local owner = call('HGET', aliases, alias)
  local taken = owner and owner ~= name or not owner and alias ~= name and call('EXISTS',
    story.key .. ':seen:' .. alias, story.key .. ':persona:' .. alias,
    story.key .. ':declared:' .. alias) > 0
  if taken then return cjson.encode({taken = i - 1}) end
end

local before = persona_position(story, name)
if before then
  local entry = fetch(story, 'log', {before})[1]
  if entry:match(',(.*)') == args.body:sub(2) then return cjson.encode({position = story.head}) end
  for _, alias in ipairs(cjson.decode(entry).folded) do call('HDEL', aliases, alias) end
end
for _, alias in ipairs(args.aliases) do call('HSET', aliases, alias, name) end
write_entries(story, args.story, {args.body})
call('ZADD', story.key .. ':persona:' .. name, story.head, story.head)
return cjson.encode({position = story.head})
