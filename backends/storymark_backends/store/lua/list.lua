#!lua flags=allow-oom
-- include settle
-- A page of the memories of one {kind} in {view}, now or {as_of} a position, latest first: those
-- among the {limit} versions {before} a member, or between the places {first} and {last}.

local story = story_by_id(args.view.story)
local view = settled_view(story, args.view.names)
if args.as_of then look_back(story, math.min(args.as_of, story.head)) end

local query = {limit = args.limit, before = args.before, first = args.first, last = args.last}
local items, ids = latest(view, args.kind, query), {}
local live = live_versions(view, distinct(column(items, 'tag')))
for _, item in ipairs(items) do
  local version = live[item.tag]
  local is_pin = version and not version.number and version.tag ~= 'hidden'
  -- A correction is listed among the pins, but in a range it stands in for what it replaces.
  if version and version.number == item.number
    or is_pin and (args.first or item.number == 0 and version.date == item.date) then
    ids[#ids + 1] = item.tag
  end
end
return object({next = #items == args.limit and items[#items].member or nil},
  {records = memories(view, ids, live)})
