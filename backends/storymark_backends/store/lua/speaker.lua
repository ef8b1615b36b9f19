#!lua flags=allow-oom
-- include settle workers
-- What a reply in the view of {names} in {story} starts from: the character, the last event that
-- they witnessed, and whether spending is at its {caps}. Or the reply {id}, if it is stored.

local story = open_story(args.story)
local view = settled_view(story, resolve(story, args.names))
local persona = persona_position(story, view.names[1])
local last = positions(view, 1, story.head, 1, true)[1]
local stored = args.id and find_ids(story, {args.id})[1]
local overall, by_story = unpack(call('MGET', ROOT .. 'spent', story.key .. ':spent'))
return object({
  story = story.id,
  version = last and versions(story, {last})[last],
  taken = stored and true,
  capped = capped(args.caps, overall, by_story),
}, {
  character = persona and fetch(story, 'log', {persona})[1],
  last = last and entries(story, {last})[1],
  stored = stored and entries(story, {tonumber(stored:match('%d+'))})[1] or nil,
})
