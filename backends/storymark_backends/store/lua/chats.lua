#!lua flags=allow-oom
-- include keys workers
-- The chats that any of these {signs} points to, at {most}, and whether spending is at its {caps}.
-- They are `vouched` for if the sign of a reply is among those that point to one.

local signed, chats, vouched = call('HMGET', ROOT .. 'signs', unpack(args.signs)), {}, false
for i, chat in ipairs(signed) do
  signed[i] = chat ~= '' and chat
  vouched = vouched or signed[i] and args.signs[i]:sub(1, 1) == 'r'
end
for _, chat in ipairs(distinct(signed)) do
  local story, id = (chat or ''):match('(.*):(.*)')
  local name = chat and call('HGET', ROOT .. 'story:' .. story, 'name')
  if name and #chats < args.most then
    local version = tonumber(call('HGET', ROOT .. 'story:' .. story .. ':chats', id))
    chats[#chats + 1] = cjson.encode({story = name, story_id = story, id = id, version = version})
  end
end
return object({vouched = vouched, capped = capped(args.caps, call('GET', ROOT .. 'spent'))},
  {chats = chats})
