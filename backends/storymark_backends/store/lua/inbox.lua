#!lua
-- include entries
-- Moves inbox entries into their stories, or to the dead letters.
-- {batches}: for each story, its {rows} and their stream {entries}. {bad}: {entry, reason}.
-- Whoever deletes an entry stores it, so any number of workers may race over the same ones.

local INBOX = ROOT .. 'inbox'
local DEAD_LETTERS_KEPT = 100000

local function take(id)
  local entry = call('XRANGE', INBOX, id, id)[1]
  if entry then call('XDEL', INBOX, id) end
  return entry
end

local function bury(entry, reason)
  local fields = entry[2]
  -- Lua cannot pass on thousands of fields, and an entry that fails here would block the rest.
  call('XADD', INBOX .. ':dead', 'MAXLEN', '~', DEAD_LETTERS_KEPT, '*',
    'reason', reason, 'entry', entry[1], unpack(fields, 1, math.min(#fields, 200)))
end

for _, bad in ipairs(args.bad) do
  local entry = take(bad[1])
  if entry then bury(entry, bad[2]) end
end

for _, batch in ipairs(args.batches) do
  local story, rows, taken = story_to_write(batch.story), {}, {}
  for i, id in ipairs(batch.entries) do
    local entry = take(id)
    if entry then rows[#rows + 1], taken[#taken + 1] = batch.rows[i], entry end
  end
  local fresh, conflicts = sift(story, rows)
  for _, conflict in ipairs(conflicts) do
    bury(taken[conflict[1]], 'id: this story already has an event with this id and other content')
  end
  write_rows(story, fresh)
  spend(#rows > 0 and 30 + 5 * #rows or 0)
end
return 'null'
