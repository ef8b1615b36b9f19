#!lua flags=allow-oom
-- include keys
-- Says that {worker} has stopped. What it announced goes too, if no other worker is there to renew
-- it.

call('ZREM', ROOT .. 'workers', args.worker)
if call('ZCOUNT', ROOT .. 'workers', now(), '+inf') == 0 then
  call('DEL', ROOT .. 'workers:any', ROOT .. 'workers:caps', ROOT .. 'model:local')
end
return 'null'
