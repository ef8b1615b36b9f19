#!lua flags=allow-oom
-- include demand
-- The state of the whole deployment.

return cjson.encode({
  degraded = workers() or cjson.null,
  due = call('ZCARD', ROOT .. 'due:pass'),
  wiping = call('ZCOUNT', ROOT .. 'due:wipe', '-inf', now()),
  inbox = call('XLEN', ROOT .. 'inbox'),
  dead_letters = call('XLEN', ROOT .. 'inbox:dead'),
})
