#!lua flags=allow-oom
-- include settle demand workers
-- How far the memory of {story} has come, with the keys of the views that were last asked for or
-- have steps set aside; or how far that of the view with this {key} has.

local VIEWS = 50

local story = open_story(args.story)
if not story.exists then return 'null' end

if not args.key then
  local totals = call('HMGET', story.key, 'calls', 'input_tokens', 'output_tokens')
  local views, low, high = call('ZREVRANGE', story.key .. ':views', 0, VIEWS - 1), aside_of(story)
  for _, job in ipairs(call('ZRANGEBYLEX', ROOT .. 'set_aside', low, high, 'LIMIT', 0, VIEWS)) do
    views[#views + 1] = job:match(':(.*)')
  end
  return object({
    name = story.name,
    position = story.head,
    events = count_events(settled_view(story, {})),
    unembedded = count_unembedded(story),
    spend = {calls = totals[1] or 0, input_tokens = totals[2] or 0, output_tokens = totals[3] or 0},
    tokens_today = tonumber(call('GET', story.key .. ':spent')) or 0,
    unembeddable = tonumber(call('HGET', story.key, 'refused')) or 0,
    degraded = workers(story).degraded or cjson.null,
  }, {views = strings(distinct(views))})
end

local key = story.key .. ':view:' .. args.key
local names = call('HGET', key, 'names')
if not names then return 'null' end
local view = settled_view(story, cjson.decode(names))
survey(view)
local state = call('HMGET', key, 'shown', 'served', 'failures', 'last_failure', 'covered')
local since = call('ZSCORE', ROOT .. 'waiting', job_of(view))
return object({
  character = state[1],
  events = count_events(view),
  behind = count_since(view, tonumber(state[2]) or 0),
  covered = tonumber(state[5]) or 0,
  waiting = since and (now() - since) / 1000 or cjson.null,
  failures = tonumber(state[3]) or 0,
  last_failure = state[4] or cjson.null,
  audience = view.names[2] and {unpack(view.names, 2)},
}, {set_aside = call('HVALS', aside_key(view))})
