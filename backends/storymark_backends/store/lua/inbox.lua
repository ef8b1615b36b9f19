#!lua
-- include keys rules entries
-- Moves inbox entries into their stories, or to the dead letters.
-- {batches}: for each story, its {events} and their stream {entries}. {bad}: {entry, reason}.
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
  local events, entries = {}, {}
  for i, id in ipairs(batch.entries) do
    local entry = take(id)
    if entry then events[#events + 1], entries[#entries + 1] = batch.events[i], entry end
  end
  local story = story_to_write(batch.story)
  local fresh, conflicts = sift(story, events)
  for _, i in ipairs(conflicts) do
    bury(entries[i], 'id: this story already has an event with this id and other content')
  end
  write_events(story, batch.story, fresh)
end
return 'null'
