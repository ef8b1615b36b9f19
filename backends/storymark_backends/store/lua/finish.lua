#!lua flags=allow-oom
-- include rules demand
-- Ends the pass that {token} holds on {view}. It met the first {demands} demands and served the
-- view up to {served}, knowing of {erasures}. With {more}, it stopped at its bound and the rest
-- goes behind other work. A recall buys no other pass for {rest} ms.

local story = story_by_id(args.view.story)
local view = view_of(story, args.view.names)
local job = job_of(view)
if not story.name or call('HGET', ROOT .. 'leases', job) ~= args.token then return 'null' end
end_lease(job)
end_job('pass', job)
call('HINCRBY', ROOT .. 'totals', 'passes', 1)
call('DEL', story.key .. ':tries' .. view.scope)
call('ZREMRANGEBYSCORE', story.key .. ':selected' .. view.scope, '-inf', args.demands)
local demands, erased, live = unpack(call('HMGET', view.key, 'demands', 'last_erased', 'live'))
if (tonumber(erased) or 0) <= args.erasures then call('HSET', view.key, 'served', args.served) end
if (tonumber(live) or 0) <= args.demands then call('HDEL', view.key, 'live') end
call('HSET', view.key, 'rested', now() + args.rest)

if tonumber(demands) > args.demands or args.more then
  call('ZADD', ROOT .. 'waiting', now(), job)
  schedule(view)
else
  call('HDEL', view.key, 'whole', 'redo')
end
return 'null'
