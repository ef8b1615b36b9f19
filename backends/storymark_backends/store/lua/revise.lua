#!lua
-- include entries
-- Revises the event or pin at {place} of {story}, if it still reads as the entry at {version}. With
-- a {row} that is an edit, whose witnesses are looked up anew only if they have {changed}.

local story = open_story(args.story)
if not story.exists or versions(story, {args.place})[args.place] ~= args.version then
  return 'null'
end
local entry, row = entry_at(story, args.version), args.row
if entry.id ~= args.id then return 'null' end  -- The name has passed to another story.
if not row then
  write_retraction(story, args.version)
elseif row[4] == cjson.null then
  write_edit(story, args.version, row)
else
  write_edit(story, args.version, row, args.changed and seen_by(story, row[5], row[4], args.place)
    or entry.seen)
end
return cjson.encode(story.head)
