#!lua flags=allow-oom
-- include keys
-- Says that the reply {token} has the model for up to {expire} ms more. The key lasts exactly as
-- long as some reply does, even if its API is killed.

local key, time = ROOT .. 'replies', now()
call('ZADD', key, time + args.expire, args.token)
call('ZREMRANGEBYSCORE', key, '-inf', time)
local last = call('ZRANGE', key, -1, -1, 'WITHSCORES')[2]
if last then call('PEXPIREAT', key, last) end
return 'null'
