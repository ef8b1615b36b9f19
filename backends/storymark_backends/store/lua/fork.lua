#!lua
-- include entries
-- Forks {story} {into} a new one, at the position {at}, at the event {id}, or else at its head.

local story = story_by_name(args.story)
if not story.exists then return 'null' end
if call('HEXISTS', ROOT .. 'stories', args.into.folded) == 1 then return '{"taken":true}' end
local at = args.at or story.head
if args.id then
  local stored = find_ids(story, {args.id})[1]
  if not stored then return '{"unknown":true}' end
  at = tonumber(stored:match('%d+'))
end
if at > story.head then return cjson.encode({head = story.head}) end

-- A segment that gives the fork neither an entry nor a record is left out.
local first = owner(story, 'head', at)
local parts, top = {story.lineage:sub(1, (first - 1) * SEGMENT)}, nil
for i = first, story.depth do
  local holder = segment(story, i)
  if i == first or holder.records > top.records then
    local earliest = holder == story and pad(story.earliest) or written(story, i, 3)
    parts[#parts + 1], top = holder.id .. pad(at) .. pad(holder.records) .. earliest, holder
  end
end
local lineage = table.concat(parts)
if #lineage / SEGMENT > args.most_nested then return '{"deep":true}' end

local fork = story_by_id(args.into.new_id)
call('HSET', fork.key, 'head', at, 'records', top.records, 'lineage', lineage, 'family',
  story.family.id, 'earliest', at + 1)
give_name(fork, args.into)
call('ZADD', kept(top, ':forks:head'), at, fork.id)
call('ZADD', kept(top, ':forks:records'), top.records, fork.id)
call('HSET', story.family.key, 'forked', 1)
return cjson.encode({position = at})
