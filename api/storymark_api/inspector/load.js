// Reading all that the page shows. No call here leaves a demand.

import { get, path } from "./api.js";

/** `sides` has an item for each view that is shown. */
export async function load(state) {
  const { story, around } = state;
  const [status, { characters }] = await Promise.all([
    get(path(story)),
    get(path(story, "characters")),
  ]);
  const as_of = state.as_of !== null && state.as_of < status.position ? state.as_of : null;
  const timelineOf = (view) => get(path(story, "timeline"), { ...view, around, as_of });

  async function sideOf(view, side) {
    const { character, audience, open, after, versionsAfter } = view;
    const read = (what, query) =>
      get(path(story, "characters", character, what), { audience, as_of, ...query });
    const [timeline, glance, trace] = await Promise.all([
      timelineOf({ character, audience }),
      read("glance", { after: Object.values(after) }),
      open && read("trace", { id: open, after: versionsAfter }).catch(unlessGone),
    ]);
    return { side, view, timeline, glance, trace };
  }

  const sides = await Promise.all(
    state.views.flatMap((view, side) => (view.character ? [sideOf(view, side)] : [])),
  );
  const timeline = sides[0]?.timeline ?? (await timelineOf({}));
  return { story, around, as_of, status, characters, sides, timeline };
}

/** An open memory may not exist yet at the slider's position, or may have died since. */
function unlessGone(problem) {
  if (problem.status !== 404) throw problem;
  return null;
}
