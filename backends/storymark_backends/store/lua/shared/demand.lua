-- include lineage
-- Leaving a demand, and telling whether one is open.

-- A pass that is ready stands in one of two lines, as a score below zero. Above zero, its score is
-- the time at which it is ready: the end of a lease, a pause or a rest.
local LINES, LINE_LENGTH = {live = -2e14, backlog = -1e14}, 1e14

local function job_of(view)
  return view.story.id .. ':' .. view.id
end

local function story_and_view(job)
  local story, view = job:match('([^:]*):?(.*)')
  return ROOT .. 'story:' .. story, ROOT .. 'story:' .. story .. ':view:' .. view
end

-- A story's passes take places one after another, from the place now being served. So stories take
-- turns, however many passes one of them has waiting.
local function line_up(job)
  local story, view = story_and_view(job)
  local line = call('HEXISTS', view, 'live') == 1 and 'live' or 'backlog'
  local last = tonumber(call('HGET', story, line .. '_place')) or 0
  local place = math.max(tonumber(call('HGET', ROOT .. 'lines', line)) or 0, last) + 1
  if call('EXISTS', story) == 1 then call('HSET', story, line .. '_place', place) end
  call('ZADD', ROOT .. 'due:pass', LINES[line] + place, job)
end

-- True if it is ready now. Only a recall's demand waits for the view to have rested.
local function schedule(view)
  local state = call('HMGET', view.key, 'live', 'rested')
  if state[1] and (tonumber(state[2]) or 0) > now() then
    call('ZADD', ROOT .. 'due:pass', state[2], job_of(view))
    return false
  end
  line_up(job_of(view))
  return true
end

local function end_job(kind, job)
  call('ZREM', ROOT .. 'due:' .. kind, job)
  call('ZREM', ROOT .. 'waiting', job)
  call('HDEL', ROOT .. 'put_off', job)
end

local function end_lease(job)
  call('HDEL', ROOT .. 'leases', job)
  call('ZREM', ROOT .. 'running', job)
end

-- True if a worker needs waking. A new job goes ahead of those that have had a round already.
local function demand_vectors(story)
  local family, embedder = story.family, call('GET', ROOT .. 'embedder')
  local changed = story.exists and embedder and family.embedder ~= embedder
  return (changed or call('EXISTS', family.key .. ':unembedded') == 1)
    and call('ZADD', ROOT .. 'due:embed', 'NX', now() - 60000, family.id) == 1
end

-- True if a worker needs waking; a running pass just runs again. `shown` is the character's name as
-- the caller spelt it, for prompts. The script's {request} follows the demand into the logs.
local function demand_pass(view, shown, live)
  local time, job = now(), job_of(view)
  call('HSET', kept(view.story, view.scope),
    'names', cjson.encode(view.names), 'shown', shown, 'request', args.request or '')
  local demands = call('HINCRBY', view.key, 'demands', 1)
  if live then call('HSET', view.key, 'live', demands) end
  call('ZADD', ROOT .. 'waiting', 'NX', time, job)
  call('ZADD', kept(view.story, ':views'), time, view.id)
  local score = tonumber(call('ZSCORE', ROOT .. 'due:pass', job))
  local in_backlog = score and score < 0 and score > LINES.backlog
  return (not score or live == true and in_backlog) and schedule(view)
end

local function count_unembedded(story)
  local total = 0
  for i = 1, story.depth do
    total = total + (call('HGET', segment(story, i).key, 'unembedded') or 0)
  end
  return total
end

local function pending(view, has_model)
  local story = view.story
  return has_model and call('ZSCORE', ROOT .. 'due:pass', job_of(view)) ~= false
    or call('ZSCORE', ROOT .. 'due:embed', story.family.id) ~= false
      and (count_unembedded(story) > 0 or story.family.embedder ~= call('GET', ROOT .. 'embedder'))
end
