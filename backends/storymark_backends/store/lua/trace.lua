#!lua flags=allow-oom
-- include settle
-- Reads from {view}, now or {as_of} a position: the live memories with these {ids}; or the entries
-- with these {event_ids}; or the {limit} versions of the memory {id} that come {before} one, latest
-- first, without those that a revision has killed.

local story = story_by_id(args.view.story)
local view = settled_view(story, args.view.names)
if args.as_of then look_back(story, math.min(args.as_of, story.head)) end

if args.ids then return array(memories(view, args.ids)) end
if args.event_ids then
  local stored, places = find_ids(story, args.event_ids), {}
  for i = 1, #args.event_ids do
    places[#places + 1] = stored[i] and tonumber(stored[i]:match('%d+'))
  end
  table.sort(places)
  return array(entries(story, places))
end

local id, items = args.id, {}
local group = id .. ' '
local function add(set, judge)
  if not may_have(story, set) then return end
  local query = {group = group, holders = holders_of_groups(story, set, {id})[id], judge = judge}
  query.limit, query.before = args.limit, args.before and group .. args.before
  append_all(items, scan(story, set, query))
end
add(':versions' .. view.scope, judge_records(story))
add(':pinned:public', judge_pins(story))
add(':pinned' .. view.scope, judge_pins(story))

local found = {}
for _, item in ipairs(keep_first(items, args.limit)) do
  if item.number == 0 then item.number = nil end  -- A pin, as `memories` knows one.
  append_all(found, memories(view, {id}, {[id] = item}))
end
local last = items[args.limit]
return object({next = last and last.member:sub(#group + 1, #group + ORDER)}, {records = found})
