#!lua flags=allow-oom
-- include keys
-- Says that {worker} is alive for {expire} ms, with its {caps} if it has a model; {no_model} is
-- what to say if none has. Its {embedder} is the one in use if it is {starting}, or if no other is.
-- If it serves the {local_model}, APIs learn here where that is.

local time = now()
call('ZREMRANGEBYSCORE', ROOT .. 'workers', '-inf', time)
call('ZADD', ROOT .. 'workers', time + args.expire, args.worker)
call('SET', ROOT .. 'workers:any', args.no_model, 'PX', args.expire)
if args.caps then
  call('SET', ROOT .. 'workers:caps', cjson.encode(args.caps), 'PX', args.expire)
end
if args.local_model then call('SET', ROOT .. 'model:local', args.local_model, 'PX', args.expire) end
if args.starting or (call('GET', ROOT .. 'embedder') or args.embedder) == args.embedder then
  call('SET', ROOT .. 'embedder', args.embedder, 'PX', args.expire)
end
return 'null'
