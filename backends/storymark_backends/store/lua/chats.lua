#!lua flags=allow-oom
-- include keys workers
-- The chats that any of these {signs} points to, at {most}, and whether spending is at its {caps}.

local chats = {}
for _, chat in ipairs(distinct(call('HMGET', ROOT .. 'signs', unpack(args.signs)))) do
  local story, id = (chat or ''):match('(.*):(.*)')
  local name = chat and call('HGET', ROOT .. 'story:' .. story, 'name')
  if name and #chats < args.most then
    local version = tonumber(call('HGET', ROOT .. 'story:' .. story .. ':chats', id))
    chats[#chats + 1] = cjson.encode({story = name, story_id = story, id = id, version = version})
  end
end
return object({capped = capped(args.caps, call('GET', ROOT .. 'spent'))}, {chats = chats})
