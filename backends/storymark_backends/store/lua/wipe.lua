#!lua flags=allow-oom
-- include erase settle
-- Does a bounded part of the wiping that is due. Returns whether there was any.
--
-- A story's views lose what was made from erased entries, and then its forks' do. A deleted story
-- is cut back to what its forks reach, and freed once it has none.

local BATCH = 20
local queue = ROOT .. 'due:wipe'
local id = call('ZRANGEBYSCORE', queue, '-inf', now(), 'LIMIT', 0, 1)[1]
if not id then return 'false' end
local story = story_by_id(id)

local function reach(by)
  return tonumber(call('ZRANGE', story.key .. ':forks:' .. by, -1, -1, 'WITHSCORES')[2])
end

local function wipe_views()
  local next_view = tonumber(call('HGET', story.key, 'wipe_view')) or 0
  while story.family.erasures > 0 do
    local names = call('LINDEX', story.key .. ':remembered', next_view)
    if not names then return end
    apply_erasures(with_cursors(view_of(story, cjson.decode(names))))
    next_view = call('HINCRBY', story.key, 'wipe_view', 1)
    spend(15)
  end
end

local function pass_on_to_forks()
  local cursor = call('HGET', story.key, 'wipe_fork') or '0'
  while story.family.erasures > 0 and cursor ~= 'done' do
    local page = call('ZSCAN', story.key .. ':forks:head', cursor, 'COUNT', BATCH)
    for i = 1, #page[2], 2 do demand_wipe(page[2][i]) end
    cursor = page[1] == '0' and 'done' or page[1]
    call('HSET', story.key, 'wipe_fork', cursor)
    spend(3 * #page[2])
  end
end

local function drop_entry(position)
  local json = call('HGET', story.key .. ':log', position)
  if not json then return end
  local entry, at = cjson.decode(json), pad(position)
  local sets = {':others', ':pins', ':cast', ':events:public'}
  for _, name in ipairs(entry.seen or {}) do sets[#sets + 1] = ':events:seen:' .. name end
  for _, scope in ipairs(noted_in(entry)) do sets[#sets + 1] = ':noted' .. scope end
  for _, set in ipairs(sets) do call('ZREM', story.key .. set, at) end
  if entry.id and entry.position == position then call('HDEL', story.key .. ':ids', entry.id) end
  forget_questions(story, position, entry)
  call('HDEL', story.key .. ':log', position)
  call('HDEL', story.key .. ':revised', position)
end

local function cut_back(head, records)
  local base = story.depth > 1 and segment(story, story.depth - 1) or {head = 0, records = 0}
  local cut = head .. ' ' .. records
  local state = call('HMGET', story.key, 'cut', 'cut_at')
  local done = state[1] == cut and tonumber(state[2]) or base.records
  for number = done + 1, story.records do
    local record = cjson.decode(call('HGET', story.key .. ':records', number))
    local unreached = record.date and (record.date > head or number > records)
    if unreached then wipe_record(story, number) end
    call('HSET', story.key, 'cut', cut, 'cut_at', number)
    spend(unreached and 40 or 8)
  end
  for position = story.head, head + 1, -1 do
    drop_entry(position)
    call('HSET', story.key, 'head', position > base.head and position - 1 or head)
    if position <= base.head then break end
    spend(15)
  end
  publish_wiped(story, 'cut', head)
end

local function drop_signs()
  while true do
    local signs = call('SPOP', story.key .. ':signs', BATCH)
    if #signs == 0 then return end
    for i, chat in ipairs(call('HMGET', ROOT .. 'signs', unpack(signs))) do
      if chat == '' or chat and chat:sub(1, ID) == id then
        call('HDEL', ROOT .. 'signs', signs[i])
      end
    end
    spend(3 * #signs)
  end
end

local function free()
  while true do
    local suffixes = call('SPOP', story.key .. ':keys', BATCH)
    if #suffixes == 0 then break end
    for _, suffix in ipairs(suffixes) do call('UNLINK', story.key .. suffix) end
    spend(5 * #suffixes)
  end
  publish_wiped(story, 'cut', -1)
  call('DEL', story.key)
  call('HDEL', story.family.key, id)
  if story.depth == 1 then
    local family = story.family.key
    call('UNLINK', family, family .. ':feed', family .. ':unembedded', family .. ':erasures')
  end
end

-- Its parent may now be reached less far.
local function tell_parent(head)
  if story.depth == 1 then return end
  local parent = segment(story, story.depth - 1)
  if head then
    call('ZADD', parent.key .. ':forks:head', 'LT', head, id)
  else
    call('ZREM', parent.key .. ':forks:head', id)
    call('ZREM', parent.key .. ':forks:records', id)
  end
  if call('HEXISTS', parent.key, 'deleted') == 1 then
    call('ZADD', queue, 'NX', now(), parent.id)
  end
end

if story.exists then
  local head, deleted = reach('head'), call('HEXISTS', story.key, 'deleted') == 1
  if head or not deleted then
    wipe_views()
    pass_on_to_forks()
  end
  if deleted then
    drop_signs()
    if head then cut_back(head, reach('records')) else free() end
    tell_parent(head)
  end
end
call('ZREM', queue, id)
call('SET', ROOT .. 'uncompacted', 1)
return 'true'
