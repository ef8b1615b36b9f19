-- The Redis layout, version 1. This file opens every script. A script takes one JSON argument.
-- A "set" is a zset in lexical order, as `sets.lua` describes. It only grows, but for wiping.
--
-- storymark:
--   layout            string  the version of this layout
--   stories           hash    folded name -> story id
--   inbox             stream  events on their way in; an entry is deleted as it is stored
--   inbox:dead        stream  entries that could not be stored, each with its reason
--   due:pass          zset    "story:view" -> its place in a line, or when it is ready (demand.lua)
--   due:embed         zset    family -> when it may be claimed, in ms
--   due:wipe          zset    story -> the same
--   lines             hash    the place being served in each line; turns taken
--   waiting           zset    "story:view" -> since when its pass has been wanted
--   running           zset    "story:view" -> when its lease ends
--   leases            hash    a pass or an embedding -> the token of the worker that holds it
--   put_off           hash    either -> how many times in a row it has failed
--   set_aside         set     "story:view" with steps set aside; "story:vectors" with refused texts
--   spent             string  tokens spent today; it expires at midnight, UTC
--   totals            hash    counts for the metrics
--   model:paused      string  why no call may be made; it expires when the pause ends
--   model:pauses      string  how many pauses there have been since a call worked
--   model:failing     string  why the last call failed, until one works; index:failing likewise
--   model:local       string  the URL and key of a worker's local model; it expires
--   replies           zset    a token for each reply that passes give way to -> when that lapses
--   signs             hash    digests of a chat's lines -> "story:chat" that last had them, or ""
--   embedder          string  the id of the embedder in use
--   embedders         hash    id -> its vector for a fixed text, by which it is known again
--   embedders:last    hash    name -> the id that it last had
--   keys              hash    SHA-256 of a key -> what it may do
--   wiped             zset    family -> when text was last wiped from it
--   uncompacted       string  present while Redis's files may hold wiped text
--   workers           zset    worker -> until when it counts as alive
--   workers:any       string  expires when no worker renews it
--   workers:caps      string  their caps; expires when no worker with a model renews it
--   celery:*                  the Celery queue
--
-- storymark:family:{id}       a story and all its forks; the id is the first one's
--   (itself)          hash    counts of erasures and wipes; whether it has revisions, pins,
--                             forks; its embedder; story id -> how much was written to it
--   :feed             stream  each range written to a story's :log, :records or :vectors, in order
--   :unembedded       zset    "story table first last" -> when it was written
--   :erasures         list    for each: the event's story and position, and who had witnessed it
--
-- storymark:story:{id}        only what was written to this story; a fork reads its lineage too
--   (itself)          hash    name, head, records, lineage, family, cursors, spend
--   :spent            string  as above
--   :keys             set     the names of the keys below
--   :log              hash    position -> entry. Not a stream, whose entries cannot be wiped
--   :ids              hash    id of an event or pin -> "position:fingerprint"
--   :revised          hash    position -> a mark for each revision of it, on any branch
--   :records          hash    number -> record
--   :killed           hash    number -> a mark for each revision that killed it, on any branch
--   :vectors:{model}  hash    position, or memory id -> digest of its text, then its int8 vector
--   :embedders        set     each {model} above
--   :questions        hash    "bookmark id witnesses" -> the first event that `sets` it for them
--   :others           set     the entries that are no events; of those, :cast and :pins
--   :aliases          hash    alias -> name, both folded
--   :groups           hash    group -> each member, with the positions at which they came and went
--   :persona:{name}   zset    positions of a character's personas
--   :declared:{name}  zset    "bookmark id:position" -> position
--   :views            zset    view key -> when it was last asked for
--   :remembered       list    the names of each view that has records
--   :forks:head       zset    fork -> the last position that it reaches; :forks:records likewise
--   :chat:{id}        list    a history that the proxy follows: each line's digest, kind and event
--   :chats            hash    chat -> its version
--   :signs            set     those of its chats
--   :holders          hash    a cache: which ancestors have members in a set
--   :dead             zset    a cache: runs of members that are not live. :dead:past expires
--   :view:{key}       hash    names, cursors, its demand, its coverage, its failures
--
-- storymark:story:{id}:{set}:{scope}, where a scope is `public`, `seen:{name}` or `view:{key}`
--   events            set     the events appended there; for a view, those that its names share
--   noted             set     revisions and private pins, which each view takes in when it is read
--   pinned            set     by memory id: every pin. `pins` and `sets` have them in story order
--
-- storymark:story:{id}:{set}:view:{key}
--   revisions         set     those that concern the view; `targets` has them by what they revise
--   added             set     events that an edit brought into it; `gained` and `left` count them
--   versions          set     by memory id: every record. `sources` has them by what they rest on
--   {kind}            set     the records of one kind, in story order
--   live              hash    a cache: memory id -> its live version
--   selected          zset    id of a bookmark that a query selected -> the demand's count
--   tries             hash    step, or `pass` -> how many times it has been tried, and started
--   set_aside         hash    step -> why, and what it leaves unread

local call = redis.call
local args = cjson.decode(ARGV[1])
local ROOT = 'storymark:'

-- A unit of work is about one member of a set read or written: a microsecond or two.
local WORK_BOUND, AGAIN = 300, {}
local work = 0

-- Call this where progress has just been stored. Past its bound a script stops, and the caller runs
-- it again, so that it never holds Redis long.
local function spend(units)
  work = work + units
  if work >= WORK_BOUND then error(AGAIN) end
end

-- Call this before a long read, which then starts in a run of its own if much is done already.
local function make_room()
  if work > WORK_BOUND / 4 then error(AGAIN) end
end

local function bounded(script)
  -- At its usual pace Lua's collector sweeps the whole heap within a script or two.
  local pace = collectgarbage('setstepmul', 40)
  local done, reply = pcall(script)
  collectgarbage('setstepmul', pace)
  if done then return reply end
  if reply == AGAIN then return '"again"' end
  error(reply, 0)
end

local function now()
  local time = call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- The name of a key that is about to be written, noted so that deleting the story can find it.
local function kept(story, suffix)
  story.kept = story.kept or {}
  if not story.kept[suffix] then
    story.kept[suffix] = call('SADD', story.key .. ':keys', suffix)
  end
  return story.key .. suffix
end

local function append_all(list, more)
  for _, item in ipairs(more) do list[#list + 1] = item end
  return list
end

local function distinct(items)
  local found, known = {}, {}
  for _, item in ipairs(items) do
    if not known[item] then known[item], found[#found + 1] = true, item end
  end
  return found
end

local function column(rows, field)
  local values = {}
  for i, row in ipairs(rows) do values[i] = row[field] end
  return values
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
