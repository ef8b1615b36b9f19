#!lua flags=allow-oom
-- include erase
-- Erases the events or pins with these {ids} from {story}, unless one belongs to a story that it
-- was forked from. With {check}, it only tells that.

local story = open_story(args.story)
if not story.exists then return 'null' end
local stored, owners = find_ids(story, args.ids)
local places = {}
for i = 1, #args.ids do
  local place = stored[i] and tonumber(stored[i]:match('%d+'))
  if place and not is_erased(fetch(story, 'revised', {place})[1]) then
    -- The past of a deleted story belongs to whichever story took it over.
    local parent = owners[i] ~= story and call('HGET', owners[i].key, 'name')
    if parent then return cjson.encode({parent = parent, id = args.ids[i]}) end
    places[#places + 1] = place
  end
end
for _, place in ipairs(args.check and {} or places) do spend(60 * erase(story, place)) end
return cjson.encode({position = story.head})
