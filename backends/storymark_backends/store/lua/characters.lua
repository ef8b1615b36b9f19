#!lua flags=allow-oom
-- include cast
-- Some characters of {story}, as folded names: the latest to be given a persona or a bookmark, the
-- latest to have memory, and those among the {mentioned} names. No key lists them all.

local LATEST, MOST = 25, 60

local story = open_story(args.story)
if not story.exists then return 'null' end

local names, cast = {}, scan(story, ':cast', {limit = LATEST, appended = true})
for i = #cast, 1, -1 do names[#names + 1] = entry_at(story, cast[i].place).character end
local views = call('LRANGE', story.key .. ':remembered', -LATEST, -1)
for _, view in ipairs(views) do names[#names + 1] = cjson.decode(view)[1] end
append_all(names, resolve(story, args.mentioned))

local found, personas = {}, {}
for _, name in ipairs(distinct(names)) do
  if #found < MOST and call('HEXISTS', story.key .. ':groups', name) == 0 then
    found[#found + 1] = name
    personas[#personas + 1] = persona_position(story, name)
  end
end
return object({}, {names = strings(found), personas = fetch(story, 'log', personas), views = views})
