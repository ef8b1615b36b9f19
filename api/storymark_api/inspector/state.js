// What is being looked at. It lives in the URL's hash, so that a link or a reload shows the same.

export const SIDES = [0, 1];

/** `around` is where the timeline's window is, and `as_of` the slider; null is the story's end. */
export let state = parse();

const listeners = [];
export const onChange = (listener) => listeners.push(listener);

export function newView(character = null, audience = []) {
  // `after` and `versionsAfter` are cursors, which would not outlast a link.
  return { character, audience, tab: "memory", open: null, after: {}, versionsAfter: null };
}

/** `history` is "push" for a step that Back undoes, and "none" amid a drag. */
export function set(changes, history = "replace") {
  state = { ...state, ...changes };
  if (history !== "none") window.history[`${history}State`](null, "", hash(state));
  for (const listener of listeners) listener();
}

export function setView(side, changes, history) {
  set({ views: state.views.with(side, { ...state.views[side], ...changes }) }, history);
}

export function openStory(story, views = [newView(), newView()]) {
  set({ story, as_of: null, around: null, views }, "push");
}

addEventListener("popstate", () => set(parse(), "none"));

function parse() {
  const given = new URLSearchParams(location.hash.slice(1));
  const position = (name) => (/^\d{1,10}$/.test(given.get(name)) ? Number(given.get(name)) : null);
  const view = (side) => ({
    ...newView(given.get(field("character", side)) || null, given.getAll(field("audience", side))),
    tab: given.get(field("tab", side)) ?? "memory",
    open: given.get(field("open", side)),
  });
  const story = given.get("story") || null;
  return { story, as_of: position("as_of"), around: position("around"), views: SIDES.map(view) };
}

function hash({ story, as_of, around, views }) {
  const fields = { story, as_of, around };
  for (const [side, { character, audience, tab, open }] of views.entries()) {
    const view = { character, audience, tab: tab === "memory" ? null : tab, open };
    for (const name in character ? view : {}) fields[field(name, side)] = view[name];
  }
  return `#${parameters(fields)}`;
}

function field(name, side) {
  return side ? `${name}${side + 1}` : name;
}

/** A list repeats its name, and null is left out. */
export function parameters(fields) {
  const pairs = Object.entries(fields).flatMap(([name, value]) =>
    [value ?? []].flat().map((one) => [name, one]),
  );
  return new URLSearchParams(pairs);
}
