#!lua flags=allow-oom
-- include workers
-- The state of the whole deployment.

local time = now()
local since = call('ZRANGE', ROOT .. 'waiting', 0, 0, 'WITHSCORES')[2]
return cjson.encode({
  degraded = workers().degraded or cjson.null,
  workers = call('ZCOUNT', ROOT .. 'workers', time, '+inf'),
  due = call('ZCARD', ROOT .. 'due:pass'),
  ready = call('ZCOUNT', ROOT .. 'due:pass', '-inf', time),
  running = call('ZCOUNT', ROOT .. 'running', time, '+inf'),
  lag = since and (time - since) / 1000 or 0,
  set_aside = call('ZCARD', ROOT .. 'set_aside'),
  tokens_today = tonumber(call('GET', ROOT .. 'spent')) or 0,
  embedder = call('GET', ROOT .. 'embedder') or cjson.null,
  embedding = call('ZCARD', ROOT .. 'due:embed'),
  wiping = call('ZCOUNT', ROOT .. 'due:wipe', '-inf', time),
  inbox = call('XLEN', ROOT .. 'inbox'),
  dead_letters = call('XLEN', ROOT .. 'inbox:dead'),
})
