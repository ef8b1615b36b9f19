-- include lineage
-- Leaving a demand, and telling whether one is open.

-- Work for a live recall is dated this much earlier, so it goes first and a backlog still moves.
local HEAD_START = 60000

local function job_of(view)
  return view.story.id .. ':' .. view.id
end

-- True if the job is new, so that a worker needs waking. A running one just runs again.
local function enqueue(kind, job)
  return call('ZADD', ROOT .. 'due:' .. kind, 'NX', now() - HEAD_START, job) == 1
end

local function demand_vectors(story)
  local family = story.family
  return call('EXISTS', family.key .. ':unembedded') == 1 and enqueue('embed', family.id)
end

-- `shown` is the character's name as the caller spelt it, for prompts.
local function demand_pass(view, shown)
  local time = now()
  call('HSET', kept(view.story, view.scope), 'names', cjson.encode(view.names), 'shown', shown)
  call('HSETNX', view.key, 'since', time)
  call('HINCRBY', view.key, 'demands', 1)
  call('ZADD', kept(view.story, ':views'), time, view.id)
  return enqueue('pass', job_of(view))
end

-- Why no model is working, or nil; and whether any pass could run.
local function workers()
  local state = call('HMGET', ROOT .. 'workers', 'degraded', 'has_model')
  if not state[1] then
    return 'No worker is running, so no new memory is made. Start `storymark worker`.', true
  end
  return state[1] ~= '' and state[1] or nil, state[2] == '1'
end

local function count_unembedded(story)
  local total = 0
  for i = 1, story.depth do total = total + (call('HGET', segment(story, i).key, 'unembedded') or 0) end
  return total
end

local function pending(view, has_model)
  local story = view.story
  return has_model and call('ZSCORE', ROOT .. 'due:pass', job_of(view)) ~= false
    or call('ZSCORE', ROOT .. 'due:embed', story.family.id) ~= false and count_unembedded(story) > 0
end
