#!lua flags=allow-oom
-- include keys rules demand
-- Ends the pass that {token} holds on {view}. It met the first {demands} demands and served the
-- view up to {served}. With {more}, it stopped at its bound and the rest goes behind other work.

local view = view_of(story_by_id(args.view.story), args.view.names)
local job, queue = job_of(view), ROOT .. 'due:pass'
if call('HGET', ROOT .. 'leases', job) ~= args.token then return 'null' end
call('HDEL', ROOT .. 'leases', job)
call('HDEL', ROOT .. 'put_off', job)
call('HSET', view.key, 'served', args.served)
call('ZREMRANGEBYSCORE', view.key .. ':selected', '-inf', args.demands)

if tonumber(call('HGET', view.key, 'demands')) > args.demands then
  call('ZADD', queue, now() - HEAD_START, job)
elseif args.more then
  call('ZADD', queue, now(), job)
else
  call('ZREM', queue, job)
  call('HDEL', view.key, 'since', 'whole')
end
return 'null'
