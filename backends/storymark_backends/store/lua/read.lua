#!lua flags=allow-oom
-- include settle
-- Reads from {view}, between the positions {first} and {last}: up to {limit} events, {from_end} or
-- not; or the spans within {reach} of {hits}; or the live memories with these {ids}; or the
-- position of the entry that each of the events with these {event_ids} now reads as; or the
-- {declaration} of one bookmark.

local view = settled_view(story_by_id(args.view.story), args.view.names)
if args.ids then return array(memories(view, args.ids)) end
if args.declaration then
  local _, at = declarations(view.story, view.names[1])
  return fetch(view.story, 'log', {at[args.declaration]})[1] or 'null'
end
if args.event_ids then
  local stored, found = find_ids(view.story, args.event_ids), {}
  for i = 1, #args.event_ids do
    local place = stored[i] and tonumber(stored[i]:match('%d+'))
    found[i] = place and versions(view.story, {place})[place] or 0
  end
  return array(found)
end
if args.hits then
  local found, events = spans(view, args.hits, args.first, args.last, args.reach)
  return object({}, {spans = found, events = events})
end
return array(entries(view.story, positions(view, args.first, args.last, args.limit, args.from_end)))
