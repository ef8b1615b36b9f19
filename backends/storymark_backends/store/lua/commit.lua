#!lua
-- include keys rules demand
-- Commits one step's {records} to {view}, if {token} still holds its lease and the feed still has
-- {proof}, the last entry that the pass knew of. Returns the next proof, or null if refused.
-- The step may also have changed what is {covered}, {reflected} on facts, or met a {failure}.

local story = story_by_id(args.view.story)
local view = view_of(story, args.view.names)
if call('HGET', ROOT .. 'leases', job_of(view)) ~= args.token or not in_feed(story, args.proof) then
  return 'null'
end

local time, first = now(), story.records + 1
for _, body in ipairs(args.records) do
  local record = cjson.decode(body)
  story.records = story.records + 1
  local replaces = add_version(view, record.id, record.date, story.records)
  call('HSET', story.key .. ':records', story.records, string.format(
    '{"number":%d,"view":"%s","replaces":%s,%s',
    story.records, view.id, replaces or 'null', body:sub(2)))
  if record.kind == 'bookmark' then
    call('ZADD', view.key .. ':bookmark', record.synced_to, record.id)
  elseif record.kind == 'chunk' then
    call('ZREM', view.key .. ':failed', array(record.range))
  elseif record.kind ~= 'focus' then
    call('ZADD', view.key .. ':' .. record.kind, 'GT', record.position or record.date, record.id)
  end
  if record.kind == 'fact' then call('ZADD', view.key .. ':unreflected', time, record.id) end
end

if args.covered then call('HSET', view.key, 'covered', args.covered) end
for _, id in ipairs(args.reflected or {}) do call('ZREM', view.key .. ':unreflected', id) end
if args.failure then
  -- What failed goes to the back, so that it cannot hold up the rest.
  local failure = args.failure
  call('HSET', view.key, 'last_failure', failure.cause)
  call('HINCRBY', view.key, 'failures', 1)
  if failure.range ~= cjson.null then
    call('ZADD', view.key .. ':failed', time, array(failure.range))
  end
  if failure.withheld ~= cjson.null then call('SADD', view.key .. ':withheld', failure.withheld) end
  for _, id in ipairs(failure.facts) do call('ZADD', view.key .. ':unreflected', time, id) end
end

if #args.records == 0 then return cjson.encode(args.proof) end
call('HSET', story.key, 'records', story.records)
demand_vectors(story)
return cjson.encode(publish(story, 'records', first, story.records))
