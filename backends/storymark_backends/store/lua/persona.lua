#!lua
-- include keys rules entries
-- Logs the persona {body} of the character {name}, with their {aliases}, also given {folded}.
-- Without {aliases}, they keep those that they had.

local story = story_to_write(args.story)
local aliases = story.key .. ':aliases'
local name = resolve(story, {args.name})[1]
if name ~= args.name then return cjson.encode({alias_of = name}) end

for i, alias in ipairs(args.folded) do
  -- Joining two characters would hand one the other's secrets.
  local owner = call('HGET', aliases, alias)
  local taken = owner and owner ~= name or not owner and alias ~= name and call('EXISTS',
    story.key .. ':seen:' .. alias, story.key .. ':persona:' .. alias,
    story.key .. ':declared:' .. alias) > 0
  if taken then return cjson.encode({taken = i - 1}) end
end

local position = persona_position(story, name)
local entry = position and fetch(story, 'log', {position})[1]
local before = entry and cjson.decode(entry) or {aliases = {}, folded = {}}
local after = args.aliases and args or before
local body = args.body:sub(1, -2) .. ',"aliases":' .. strings(after.aliases)
  .. ',"folded":' .. strings(after.folded) .. '}'
if not entry or entry:match(',(.*)') ~= body:sub(2) then
  for _, alias in ipairs(before.folded) do call('HDEL', aliases, alias) end
  for _, alias in ipairs(after.folded) do call('HSET', aliases, alias, name) end
  write_entries(story, args.story, {body})
  call('ZADD', story.key .. ':persona:' .. name, story.head, story.head)
end
return cjson.encode({position = story.head})
