#!lua flags=allow-oom
-- include keys
-- Leases the {kind} of job that has been due longest to {token}, for {lease} ms. A job stays in
-- its queue, dated at the lease's end, so the job of a dead worker comes due again by itself.

local queue, time = ROOT .. 'due:' .. args.kind, now()
local job = call('ZRANGEBYSCORE', queue, '-inf', time, 'LIMIT', 0, 1)[1]
if not job then return 'null' end
call('ZADD', queue, time + args.lease, job)
call('HSET', ROOT .. 'leases', job, args.token)

local story, view = job:match('([^:]*):?(.*)')
if view == '' then return cjson.encode({name = job, story = story}) end
local demand = call('HMGET', ROOT .. 'story:' .. story .. ':view:' .. view, 'names', 'demands')
return cjson.encode({
  name = job,
  story = story,
  view = {story = story, key = view, names = cjson.decode(demand[1])},
  demands = tonumber(demand[2]),
})
