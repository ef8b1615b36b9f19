#!lua flags=allow-oom
-- include keys
-- Leases the {kind} of job that has been due longest to {token}, for {lease} ms. A job stays in
-- its queue, dated at the lease's end, so the job of a dead worker comes due again by itself.

local queue, time = ROOT .. 'due:' .. args.kind, now()
while true do
  local job = call('ZRANGEBYSCORE', queue, '-inf', time, 'LIMIT', 0, 1)[1]
  if not job then return 'null' end
  local story, view = job:match('([^:]*):?(.*)')
  local key, claimed = ROOT .. 'story:' .. story, {name = job, story = story}
  if view == '' or call('HEXISTS', key, 'name') == 1 then
    call('ZADD', queue, time + args.lease, job)
    call('HSET', ROOT .. 'leases', job, args.token)
    if view ~= '' then
      local demand = call('HMGET', key .. ':view:' .. view, 'names', 'demands')
      local family = call('HGET', key, 'family') or story
      claimed.view = {story = story, family = family, key = view, names = cjson.decode(demand[1])}
      claimed.demands = tonumber(demand[2])
    end
    return cjson.encode(claimed)
  end
  -- Its story has been deleted.
  call('ZREM', queue, job)
  call('HDEL', ROOT .. 'leases', job)
  call('HDEL', ROOT .. 'put_off', job)
  spend(10)
end
