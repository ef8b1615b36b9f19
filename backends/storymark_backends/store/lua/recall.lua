#!lua flags=allow-oom
-- include settle demand workers
-- What the view of {names} in {story} remembers, now or {as_of} a position, and the {demand} that
-- asking leaves. A query's search gives {hits}, event positions, and {found}, memory ids: both best
-- first, and both checked here, so that a stale index can miss but cannot leak.

local SCENE, NEAR, LATEST_FACTS, LATEST_INSIGHTS, LATEST_PINS = 10, 5, 6, 3, 8
local INSIGHT = '"kind":"insight"}'  -- How such a record ends.

local story = open_story(args.story)
if args.as_of and args.as_of > story.head then return cjson.encode({head = story.head}) end
local view = settled_view(story, resolve(story, args.names))
if args.as_of then look_back(story, args.as_of) end

local scene = positions(view, 1, story.head, SCENE + 1, true)
local before_scene = #scene > SCENE and table.remove(scene, 1) or 0
local last = scene[#scene] or 0

local ids, active = {}, {}
local function want(kind, query)
  append_all(ids, column(latest(view, kind, query), 'tag'))
end

local focus = memories(view, {'focus'})[1]
focus = focus and cjson.decode(focus) or {active = {}, relevant = {}, date = 0}
local declared, declared_at = declarations(story, view.names[1])
append_all(append_all(ids, declared), focus.active)
-- The pass that this scene buys, or has bought, syncs these anyway.
for _, id in ipairs(focus.scene == last and ids or declared) do active[id] = true end
append_all(append_all(ids, args.found), set_lately(view))
want('pins', {limit = LATEST_PINS})
want('bookmark', {first = scene[#scene - NEAR] or 1, limit = 2 * NEAR + #focus.active + #declared})
want('insight', {limit = LATEST_INSIGHTS})
want('fact', {limit = LATEST_FACTS})
local records = memories(view, append_all(ids, focus.relevant))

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
append_all(records, memories(view, linked))

local state = call('HMGET', view.key, 'asked', 'served')
local served = not story.past and tonumber(state[2]) or 0
local behind = count_since(view, served > 0 and served or focus.date)
local hit_spans, hit_events = spans(view, args.hits, 1, story.head, args.reach)
local changed = args.demand and last_change(view, last, declared_at)
local found = args.demand and live_versions(view, args.found)

-- Nothing from here on may stop the script, or its demand would be left twice.
local wake = args.demand and demand_vectors(story)
if args.demand and last > 0 and changed > math.max(tonumber(state[1]) or 0, served) then
  wake = demand_pass(view, args.shown, true) or wake
  call('HSET', view.key, 'asked', changed)
end
for id, version in pairs(found or {}) do
  -- A bookmark that the query selected is synced, but tried only once for each change.
  if kind_of(id) == 'bookmark' and not active[id] and version.place < last
    and (version.number or version.tag == 'open')
      and tonumber(call('HGET', view.key, id)) ~= changed then
    wake = demand_pass(view, args.shown, true) or wake
    call('HSET', view.key, id, changed)
    call('ZADD', kept(story, ':selected' .. view.scope), call('HGET', view.key, 'demands'), id)
  end
end

local working = workers(story)
return object({
  position = story.head,
  before_scene = before_scene,
  behind = behind,
  pending = not story.past and pending(view, working.has_model),
  degraded = working.degraded,
  wake = wake or false,
}, {
  recent = entries(story, scene),
  records = records,
  spans = hit_spans,
  events = hit_events,
})
