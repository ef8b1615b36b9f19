-- include keys
-- What the workers have said of themselves and their model, and the caps on what they spend.

local CAPPED =
  'The cap of %d tokens a day %s is reached, so no model is called until 00:00 UTC. '
  .. 'To go on, raise %s.'

-- Why nothing more may be spent today, or nil.
local function capped(caps, overall, by_story)
  if (tonumber(overall) or 0) >= caps.overall then
    return CAPPED:format(caps.overall, 'for all stories', 'STORYMARK_TOKENS_PER_DAY')
  elseif by_story ~= nil and (tonumber(by_story) or 0) >= caps.story then
    return CAPPED:format(caps.story, 'for this story', 'STORYMARK_STORY_TOKENS_PER_DAY')
  end
end

-- `degraded` is why no model is working for `story`, or for any if that is nil.
local function workers(story)
  local any, caps, paused, failing, index, overall, by_story = unpack(call('MGET',
    ROOT .. 'workers:any', ROOT .. 'workers:caps', ROOT .. 'model:paused', ROOT .. 'model:failing',
    ROOT .. 'index:failing', ROOT .. 'spent', story and story.key .. ':spent' or ''))
  if not any then
    local why = 'No worker is running, so no new memory is made. Start `storymark worker`.'
    return {degraded = why, has_model = true}
  end
  if not caps then return {degraded = index or any, has_model = false} end
  local cap = capped(cjson.decode(caps), overall, story and by_story)
  return {degraded = cap or paused or failing or index or nil, has_model = true, capped = cap}
end
