#!lua
-- include entries
-- Brings {story} in step with its {chat}, unless that has moved on from {version}, or the name has
-- passed from {story_id} to another story. It takes {lines} for events that the story has already;
-- {changes} to events and their lines; new {rows}, each with the {starts} of its line; and the
-- {signs} by which the chat is found again.

local story = story_to_write(args.story)
local version = tonumber(call('HGET', story.key .. ':chats', args.chat)) or 0
if version ~= args.version or (args.story_id or story.id) ~= story.id then return 'null' end
local key, lines = kept(story, ':chat:' .. args.chat), args.lines

for _, change in ipairs(args.changes) do
  local at = call('LPOS', key, change.was, 'RANK', -1)
  if at then call('LSET', key, at, change.now) end
  -- One that an author has retracted or erased stays so, whatever the app still sends.
  local current, row = versions(story, {change.place})[change.place], change.row
  if current and row then
    write_edit(story, current, row,
      row[4] ~= cjson.null and seen_by(story, row[5], row[4], change.place) or nil)
  elseif current then
    write_retraction(story, current)
  end
end

for i, row in ipairs(args.rows) do
  lines[#lines + 1] = string.format('%s%d %s', args.starts[i], story.head + i, row[1])
end
write_rows(story, args.rows)
if #lines > 0 and call('RPUSH', key, unpack(lines)) > args.most_lines then
  call('LTRIM', key, -args.most_lines, -1)
end

local chat = story.id .. ':' .. args.chat
for _, sign in ipairs(args.signs) do
  -- A reply that two chats have had is a sign of neither.
  local shared = sign:sub(1, 1) == 'r' and (call('HGET', ROOT .. 'signs', sign) or chat) ~= chat
  call('HSET', ROOT .. 'signs', sign, shared and '' or chat)
end
if #args.signs > 0 then call('SADD', kept(story, ':signs'), unpack(args.signs)) end
return cjson.encode({
  story_id = story.id,
  version = call('HINCRBY', kept(story, ':chats'), args.chat, 1),
  position = story.head,
})
