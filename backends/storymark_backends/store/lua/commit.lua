#!lua
-- include settle demand
-- Commits one step's {records} to {view}, if {token} still holds its lease and all that the pass
-- has read still stands. Its {proof} is the `feed` entry, the `position` and the count of
-- `erasures` that it knew of. Returns the next feed entry, or null if refused.
-- The {step} is then done, and the model works if it {answered}. In place of records, a step may be
-- {set_aside}.

local MOST_LOOKED_AT = 64

local story, proof = story_by_id(args.view.story), args.proof
if not story.name or not in_feed(story.family.key, proof.feed) then return 'null' end
local view = settled_view(story, args.view.names)
survey(view)
if call('HGET', ROOT .. 'leases', job_of(view)) ~= args.token
  or (tonumber(call('HGET', view.key, 'last_erased')) or 0) > proof.erasures then
  return 'null'
end

-- A record is dated by the last revision that it was made from, so that this does not kill it.
local function date_of(record)
  if not story.family.revised then return record.date end
  local query = {first = record.date + 1, limit = MOST_LOOKED_AT, appended = true}
  local since = scan(story, ':revisions' .. view.scope, query)
  for i, item in ipairs(since) do since[i] = revision_of(item) end
  local date = killer(since, record)
  if date or #since < MOST_LOOKED_AT then return date or record.date end
  -- There are many revisions since, so look from the other side: at those of its sources.
  date = record.date
  for _, range in ipairs(append_all({{WHOLE_VIEW, WHOLE_VIEW}}, record.sources)) do
    query = {first = range[1], last = range[2], limit = MOST_LOOKED_AT}
    local within = scan(story, ':targets' .. view.scope, query)
    if #within == MOST_LOOKED_AT then return since[1].position end  -- Too late is safe.
    for _, item in ipairs(within) do
      if item.tag == '' or INSIGHTFUL[record.kind] then date = math.max(date, item.date) end
    end
  end
  return date
end

local records, dates, ids = {}, {}, {}
for i, row in ipairs(args.records) do
  local record = cjson.decode(row[2])
  record.date = row[1]
  local alike = string.format('%s %d %s', INSIGHTFUL[record.kind] and 1 or 0, row[1],
    cjson.encode(record.sources))
  dates[alike] = dates[alike] or date_of(record)
  if dates[alike] > proof.position then return 'null' end
  record.date = dates[alike]
  records[i], ids[i] = record, record.id
end

local live, first = #ids > 0 and live_records(view, ids), story.records + 1
for i, record in ipairs(records) do
  local before = live[record.id]
  local replaces = before and before.place <= record.sources[#record.sources][2] and before.number
  write_record(view, record, args.records[i][2], replaces)
  if COVERING[record.kind] then cover(view, {record}, true) end
end

call('HDEL', story.key .. ':tries' .. view.scope, 'pass', args.step or '', '+' .. (args.step or ''))
if args.step then take_back(view, function(entry) return entry.step == args.step end) end
if args.answered then call('DEL', ROOT .. 'model:failing', ROOT .. 'model:pauses') end
if args.set_aside then set_aside(view, args.set_aside) end

if #records == 0 then return cjson.encode(proof.feed) end
local published = publish_new(story, 'records', first, story.records)
demand_vectors(story)
return cjson.encode(published)
