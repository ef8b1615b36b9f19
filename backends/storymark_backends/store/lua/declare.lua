#!lua
-- include entries
-- Logs the bookmark {id}, {body} as declared for the character {name}, who may have {most}.

local story = story_to_write(args.story)
local name = resolve(story, {args.name})[1]
local ids, at = declarations(story, name)
local before = at[args.id]
if not before and #ids >= args.most then return 'null' end

local body = with_fields('"character":' .. cjson.encode(name), args.body)
if not before or fetch(story, 'log', {before})[1]:match(',(.*)') ~= body:sub(2) then
  write_entry(story, body)
end
return cjson.encode(story.head)
