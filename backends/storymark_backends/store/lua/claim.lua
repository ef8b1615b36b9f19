#!lua flags=allow-oom
-- include rules demand workers aside
-- Leases the next job of a {kind} to {token}, for {lease} ms. A job stays in its queue, dated at
-- the lease's end, so the job of a dead worker comes due again by itself. A pass makes one call at
-- a time, so that at most {calls_at_once} may run; and none while the model is paused, at its
-- {caps}, or kept for a reply.

local BACKLOG_SHARE, CAPPED_PAUSE, MOST_STARTS = 4, 5000, 6
local queue, time = ROOT .. 'due:' .. args.kind, now()

local function lease(job)
  call('ZADD', queue, time + args.lease, job)
  call('HSET', ROOT .. 'leases', job, args.token)
end

if args.kind == 'embed' then
  local family = call('ZRANGEBYSCORE', queue, '-inf', time, 'LIMIT', 0, 1)[1]
  if not family or call('GET', ROOT .. 'embedder') ~= args.embedder then return 'null' end
  lease(family)
  return cjson.encode({name = family, story = family})
end

local paused, on_trial, spent =
  unpack(call('MGET', ROOT .. 'model:paused', ROOT .. 'model:pauses', ROOT .. 'spent'))
call('ZREMRANGEBYSCORE', ROOT .. 'running', '-inf', time)
if paused or capped(args.caps, spent) or call('EXISTS', ROOT .. 'replies') == 1
  or call('ZCARD', ROOT .. 'running') >= (on_trial and 1 or args.calls_at_once) then
  return 'null'
end

for _, job in ipairs(call('ZRANGEBYSCORE', queue, 0, time, 'LIMIT', 0, 20)) do line_up(job) end

-- Live recalls go first, but for one turn in a few, so that a backlog still moves.
local function next_in_line()
  local backlog_first = call('HINCRBY', ROOT .. 'lines', 'turns', 1) % BACKLOG_SHARE == 0
  for _, line in ipairs(backlog_first and {'backlog', 'live'} or {'live', 'backlog'}) do
    local job, score = unpack(call('ZRANGEBYSCORE', queue,
      LINES[line], LINES[line] + LINE_LENGTH - 1, 'WITHSCORES', 'LIMIT', 0, 1))
    if job then
      call('HSET', ROOT .. 'lines', line, score - LINES[line])
      return job
    end
  end
end

for job in next_in_line do
  local story = story_by_id(job:match('[^:]*'))
  local _, key = story_and_view(job)
  local names, demands, request = unpack(call('HMGET', key, 'names', 'demands', 'request'))
  local view = story.name and view_of(story, cjson.decode(names))
  end_lease(job)
  if not view then  -- Its story has been deleted.
    end_job('pass', job)
  elseif capped(args.caps, spent, call('GET', story.key .. ':spent')) then
    call('ZADD', queue, time + CAPPED_PAUSE, job)  -- Not until midnight: the cap may be raised.
  elseif call('HINCRBY', kept(story, ':tries' .. view.scope), 'pass', 1) > MOST_STARTS then
    local cause = 'The pass stopped its worker, or met a fault, each time. See the worker logs.'
    set_aside(view, {step = 'pass', cause = cause})
    call('DEL', story.key .. ':tries' .. view.scope)
    end_job('pass', job)
  else
    lease(job)
    call('ZADD', ROOT .. 'running', time + args.lease, job)
    return cjson.encode({
      name = job,
      story = story.id,
      view = {story = story.id, family = story.family.id, key = view.id, names = view.names},
      demands = tonumber(demands),
      request = request,
    })
  end
  spend(20)
end
return 'null'
