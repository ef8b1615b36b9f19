#!lua flags=allow-oom
-- include settle
-- Reads from {view}, between the positions {first} and {last}: up to {limit} events, {from_end} or
-- not; or the spans within {reach} of {hits}; or the live memories with these {ids}.

local view = settled_view(story_by_id(args.view.story), args.view.names)
if args.ids then return array(memories(view, args.ids)) end
if args.hits then
  local found, events = spans(view, args.hits, args.first, args.last, args.reach)
  return object({}, {spans = found, events = events})
end
return array(entries(view.story, positions(view, args.first, args.last, args.limit, args.from_end)))
