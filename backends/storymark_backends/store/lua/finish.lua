#!lua flags=allow-oom
-- include rules demand
-- Ends the pass that {token} holds on {view}. It met the first {demands} demands and served the
-- view up to {served}, knowing of {erasures}. With {more}, it stopped at its bound and the rest goes
-- behind other work.

local story = story_by_id(args.view.story)
local view = view_of(story, args.view.names)
local job, queue = job_of(view), ROOT .. 'due:pass'
if not story.name or call('HGET', ROOT .. 'leases', job) ~= args.token then return 'null' end
call('HDEL', ROOT .. 'leases', job)
call('HDEL', ROOT .. 'put_off', job)
call('ZREMRANGEBYSCORE', story.key .. ':selected' .. view.scope, '-inf', args.demands)
local state = call('HMGET', view.key, 'demands', 'last_erased')
if (tonumber(state[2]) or 0) <= args.erasures then call('HSET', view.key, 'served', args.served) end

if tonumber(state[1]) > args.demands then
  call('ZADD', queue, now() - HEAD_START, job)
elseif args.more then
  call('ZADD', queue, now(), job)
else
  call('ZREM', queue, job)
  call('HDEL', view.key, 'since', 'whole')
end
return 'null'
