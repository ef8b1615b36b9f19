-- The Redis layout, version 1. This file opens every script. A script takes one JSON argument.
--
-- storymark:
--   layout           string  the version of this layout
--   stories          hash    folded name -> story id
--   inbox            stream  events on their way in; an entry is deleted as it is stored
--   inbox:dead       stream  entries that could not be stored, each with its reason
--   due:pass         zset    "story:view" -> when it may be claimed, in ms
--   due:embed        zset    "story" -> the same
--   leases           hash    member of either -> the token of the worker that holds it
--   put_off          hash    member of either -> how many times in a row it has failed
--   workers          hash    `degraded`, `has_model`; expires when no worker renews it
--   celery:*                 the Celery queue
--
-- storymark:story:{id}
--   (itself)         hash    name, head, records, events, bytes, embedding progress, spend
--   :log             hash    position -> entry. Not a stream, whose entries cannot be wiped
--   :ids             hash    event id -> "position:fingerprint"
--   :public          zset    positions of the events that everyone witnessed
--   :seen:{name}     zset    positions of the other events that a character witnessed
--   :aliases         hash    alias -> name, both folded
--   :persona:{name}  zset    positions of a character's personas
--   :declared:{name} zset    "bookmark id:position" -> position
--   :records         hash    number -> record
--   :vectors:{model} hash    digest of a text -> its vector, as int8
--   :feed            stream  each range written to :log, :records or :vectors, in order
--   :views           zset    view key -> when it was last asked for
--
-- storymark:story:{id}:view:{key}
--   (itself)         hash    names, its demand, its coverage, its failures
--   :events          zset    with an audience: positions that are in each name's :seen
--   :versions        zset    "memory id:date:number", in lexical order: every memory's history
--   :live            hash    memory id -> the number of its live version
--   :bookmark        zset    id -> synced_to
--   :fact, :insight  zset    id -> its place in the story
--   :selected        zset    id of a bookmark that a query selected -> the demand's count
--   :unreflected     zset    id of a fact that awaits the insight step -> when it was queued
--   :failed          zset    "[first,last]" of a chunk that got no usable reply -> when
--   :withheld        set     positions of the events that the model's provider refuses

local call = redis.call
local args = cjson.decode(ARGV[1])
local ROOT = 'storymark:'

local function now()
  local time = call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

local function story_by_id(id)
  local key = ROOT .. 'story:' .. id
  local counts = call('HMGET', key, 'head', 'records', 'embedded')
  return {
    id = id,
    key = key,
    head = tonumber(counts[1]) or 0,
    records = tonumber(counts[2]) or 0,
    embedded = tonumber(counts[3]) or 0,
  }
end

-- A story that nobody has written to reads as an empty one, with an empty id.
local function story_by_name(name)
  return story_by_id(call('HGET', ROOT .. 'stories', name) or '')
end

local function fetch(story, table_name, numbers)
  if #numbers == 0 then return {} end
  return call('HMGET', story.key .. ':' .. table_name, unpack(numbers))
end

-- Indexes follow the feed. Its ids are clock times, so unlike positions they never come round
-- again: while an id is there, so is all that was written before it.
local function publish(story, table_name, first, last)
  return call('XADD', story.key .. ':feed', '*', 'table', table_name, 'first', first, 'last', last)
end

local function in_feed(story, id)
  return #call('XRANGE', story.key .. ':feed', id, id) == 1
end

local function array(items)
  return '[' .. table.concat(items, ',') .. ']'
end

-- A reply that is one JSON object: the fields of `plain`, and those of `stored`, each of which is
-- JSON already or a list of it. Python joins them, since Lua hashes every string that it makes.
local function object(plain, stored)
  local reply = {cjson.encode(plain)}
  for name, json in pairs(stored) do reply[#reply + 1] = {name, json} end
  return reply
end

local function strings(items)
  return #items == 0 and '[]' or cjson.encode(items)
end
