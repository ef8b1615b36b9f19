#!lua flags=allow-oom
-- include keys rules demand
-- What the view of {names} in {story} remembers, and the {demand} that asking leaves.
-- A query's search gives {hits}, event positions, and {found}, memory ids: both best first, and
-- both checked here, so that a stale index can miss but cannot leak.

local SCENE, NEAR, LATEST_FACTS, LATEST_INSIGHTS = 10, 5, 6, 3
local INSIGHT = '"kind":"insight"}'  -- How such a record ends.

local story = story_by_name(args.story)
local view = view_of(story, resolve(story, args.names))
if not join(view) then return '"again"' end

local scene = positions(view, 1, story.head, SCENE + 1, true)
local before_scene = #scene > SCENE and table.remove(scene, 1) or 0
local last = scene[#scene] or 0

local ids, active = {}, {}
local function want(more)
  for _, id in ipairs(more) do ids[#ids + 1] = id end
end

local focus = memories(view, {'focus'})[1]
focus = focus and cjson.decode(focus) or {active = {}, relevant = {}}
local declared, declared_at = declarations(story, view.names[1])
want(declared)
want(focus.active)
-- The pass that this scene buys, or has bought, syncs these anyway.
for _, id in ipairs(focus.date == last and ids or declared) do active[id] = true end
want(args.found)
want(call('ZREVRANGEBYSCORE', view.key .. ':bookmark', '+inf', scene[#scene - NEAR] or 1,
  'LIMIT', 0, NEAR + #focus.active + #declared))
want(call('ZREVRANGE', view.key .. ':insight', 0, LATEST_INSIGHTS - 1))
want(call('ZREVRANGE', view.key .. ':fact', 0, LATEST_FACTS - 1))
want(focus.relevant)
local records = memories(view, ids)

-- An insight brings its facts.
local asked_for, linked = {}, {}
for _, id in ipairs(ids) do asked_for[id] = true end
for _, record in ipairs(records) do
  if record:sub(-#INSIGHT) == INSIGHT then
    for _, id in ipairs(cjson.decode(record).facts) do
      if not asked_for[id] then linked[#linked + 1] = id end
    end
  end
end
for _, fact in ipairs(memories(view, linked)) do records[#records + 1] = fact end

local state = call('HMGET', view.key, 'asked', 'served')
local served = tonumber(state[2]) or 0
local wake = args.demand and demand_vectors(story)
local changed = last_change(view, last, declared_at)
if args.demand and last > 0 and changed > math.max(tonumber(state[1]) or 0, served) then
  call('HSET', view.key, 'asked', changed)
  wake = demand_pass(view, args.shown) or wake
end
for _, id in ipairs(args.demand and args.found or {}) do
  -- A bookmark that the query selected is synced, but tried only once for each last event.
  local synced_to = not active[id] and tonumber(call('ZSCORE', view.key .. ':bookmark', id))
  if synced_to and synced_to < last and tonumber(call('HGET', view.key, id)) ~= last then
    wake = demand_pass(view, args.shown) or wake
    call('HSET', view.key, id, last)
    call('ZADD', view.key .. ':selected', call('HGET', view.key, 'demands'), id)
  end
end

local degraded, has_model = workers()
local hit_spans, hit_events = spans(view, args.hits, 1, story.head, args.reach)
return object({
  position = story.head,
  before_scene = before_scene,
  behind = count(view, served + 1, story.head),
  pending = pending(view, has_model),
  degraded = degraded,
  wake = wake,
}, {
  recent = fetch(story, 'log', scene),
  records = records,
  spans = hit_spans,
  events = hit_events,
})
