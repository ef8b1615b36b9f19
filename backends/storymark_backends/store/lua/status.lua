#!lua flags=allow-oom
-- include keys rules demand
-- How far the memory of {story} has come, for the views that were last asked for.

local VIEWS = 50

local story = story_by_name(args.story)
if story.id == '' then return 'null' end

local time, views = now(), {}
for i, id in ipairs(call('ZREVRANGE', story.key .. ':views', 0, VIEWS - 1)) do
  local state = call('HMGET', story.key .. ':view:' .. id,
    'names', 'shown', 'served', 'since', 'failures', 'last_failure')
  local view = view_of(story, cjson.decode(state[1]))
  views[i] = cjson.encode({
    character = state[2],
    events = count(view, 1, story.head),
    behind = count(view, (state[3] or 0) + 1, story.head),
    covered = count_covered(view),
    bookmarks = call('ZCARD', view.key .. ':bookmark'),
    facts = call('ZCARD', view.key .. ':fact'),
    insights = call('ZCARD', view.key .. ':insight'),
    waiting = state[4] and (time - state[4]) / 1000 or cjson.null,
    failures = tonumber(state[5]) or 0,
    last_failure = state[6] or cjson.null,
    audience = view.names[2] and {unpack(view.names, 2)},
  })
end

local totals = call('HMGET', story.key, 'name', 'events', 'calls', 'input_tokens', 'output_tokens')
return object({
  name = totals[1],
  position = story.head,
  events = totals[2] or 0,
  unembedded = story.head + story.records - story.embedded,
  spend = {calls = totals[3] or 0, input_tokens = totals[4] or 0, output_tokens = totals[5] or 0},
  degraded = workers() or cjson.null,
}, {views = views})
