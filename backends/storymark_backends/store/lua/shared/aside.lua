-- include keys
-- Steps that have used up their tries. `SetAside` in `store/views.py` says what is kept of each.

local function aside_key(view)
  return view.story.key .. ':set_aside' .. view.scope
end

local function set_aside(view, entry)
  call('HSET', kept(view.story, ':set_aside' .. view.scope), entry.step, cjson.encode(entry))
  call('ZADD', ROOT .. 'set_aside', 0, view.story.id .. ':' .. view.id)
  call('HSET', view.key, 'last_failure', entry.cause)
  call('HINCRBY', view.key, 'failures', 1)
  call('HINCRBY', ROOT .. 'totals', 'set_aside', 1)
end

-- Takes back each step for which `chosen(entry)` is true.
local function take_back(view, chosen)
  local all = call('HGETALL', aside_key(view))
  for i = 1, #all, 2 do
    if chosen(cjson.decode(all[i + 1])) then call('HDEL', aside_key(view), all[i]) end
  end
  if #all > 0 and call('EXISTS', aside_key(view)) == 0 then
    call('ZREM', ROOT .. 'set_aside', view.story.id .. ':' .. view.id)
  end
end

-- The bounds of one story's members of `set_aside`.
local function aside_of(story)
  return '[' .. story.id .. ':', '(' .. story.id .. ';'
end
