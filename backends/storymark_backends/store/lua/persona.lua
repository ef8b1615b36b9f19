#!lua
-- include entries
-- Logs what has changed of the character {name}, {shown} so: their {persona}, their {aliases} and
-- their {groups}, of {most_members} each. The last two are also given folded.

local story = story_to_write(args.story)
local name = resolve(story, {args.name})[1]
if name ~= args.name then return cjson.encode({alias_of = name}) end

local function is_group(other)
  return call('HEXISTS', story.key .. ':groups', other) == 1
end

local function is_character(other)
  return call('EXISTS', story.key .. ':persona:' .. other, story.key .. ':declared:' .. other) > 0
end

local function has_witnessed(other)
  local function has(set) return #scan(story, set .. other, {limit = 1}) > 0 end
  return has(':events:seen:') or has(':noted:seen:')
end

-- Joining two characters would hand one the other's secrets.
if is_group(name) then return cjson.encode({is_group = true}) end
for i, alias in ipairs(args.folded_aliases or {}) do
  local owner_name = call('HGET', story.key .. ':aliases', alias)
  local taken = owner_name and owner_name ~= name
    or not owner_name and alias ~= name
      and (is_character(alias) or is_group(alias) or has_witnessed(alias))
  if taken then return cjson.encode({alias_taken = i - 1}) end
end
for i, group in ipairs(args.folded_groups or {}) do
  if group == name or is_character(group) or resolve(story, {group})[1] ~= group then
    return cjson.encode({group_taken = i - 1})
  end
  local members = distinct(append_all(members_at(story, group, story.head), {name}))
  if #members > args.most_members then return cjson.encode({group_full = i - 1}) end
end

local position = persona_position(story, name)
local before = position and entry_at(story, position) or {persona = '', changed_at = 0}
local persona = args.persona or before.persona
local changed = before.persona ~= '' and persona ~= before.persona
local body =
  string.format('{"kind":"persona","character":%s,"name":%s,"persona":%s,"changed_at":%d',
  cjson.encode(name), cjson.encode(args.shown), cjson.encode(persona),
  changed and story.head + 1 or before.changed_at)
for _, field in ipairs({'aliases', 'folded_aliases', 'groups', 'folded_groups'}) do
  body = body .. ',"' .. field .. '":' .. strings(args[field] or before[field] or {})
end
if not position or fetch(story, 'log', {position})[1]:match(',(.*)') ~= body:sub(2) .. '}' then
  write_entry(story, body .. '}')
end
return cjson.encode({position = story.head})
