#!lua
-- include erase
-- Adds the next {lines} of an export to {story}, which has no name until {finish}. Until then it
-- counts as deleted, and is wiped if nothing more comes for {patience} ms. Each line is a kind and
-- its arguments. Returns the index of a line that cannot follow those before it, if there is one.

local story, ref = story_by_id(args.story.new_id), args.story
if call('HEXISTS', ROOT .. 'stories', ref.folded) == 1 then return '{"taken":true}' end
if args.begun and (tonumber(call('ZSCORE', ROOT .. 'due:wipe', story.id)) or 0) <= now() then
  return '{"expired":true}'
end
call('HSET', story.key, 'head', story.head, 'deleted', 1)
call('ZADD', ROOT .. 'due:wipe', now() + args.patience, story.id)

local function live_version(place)
  local entry = place <= story.head and entry_at(story, place)
  return entry and entry.id and not entry.character and entry.position == place
    and versions(story, {place})[place], entry
end

local RESTORE = {
  rows = function(rows)
    if #sift(story, rows) < #rows then return false end
    write_rows(story, rows, true)
  end,
  entry = function(body) write_entry(story, body) end,
  edit = function(place, row)
    local version, entry = live_version(place)
    if not version or entry.kind or entry.id ~= row[1] then return false end
    write_edit(story, version, row, row[4] ~= cjson.null and row[4] or nil)
  end,
  retraction = function(place)
    local version = live_version(place)
    if not version then return false end
    write_retraction(story, version)
  end,
  erased = function(id)
    if id ~= cjson.null and find_ids(story, {id})[1] then return false end
    write_entry(story,
      cjson.encode({kind = 'erased', erased = true, id = id ~= cjson.null and id or nil}))
    if id == cjson.null then return end
    story.family.revised = call('HSET', story.family.key, 'revised', 1)
    call('HSET', kept(story, ':ids'), id, story.head .. ':')
    call('HSET', kept(story, ':revised'), story.head, '!')
  end,
  record = function(names, date, body)
    local record = cjson.decode(body)
    if date > story.head then return false end
    record.date = date
    write_record(view_of(story, names), record, body)
  end,
}

local first = story.records + 1
for i, line in ipairs(args.lines) do
  if RESTORE[line[1]](unpack(line, 2)) == false then return cjson.encode({bad = i - 1}) end
end
publish_new(story, 'records', first, story.records)
if args.finish then
  call('HDEL', story.key, 'deleted')
  call('ZREM', ROOT .. 'due:wipe', story.id)
  give_name(story, ref)
end
return cjson.encode({position = story.head})
