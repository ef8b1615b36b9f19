// A list that is searched as one types: of stories, or of characters.

import { get } from "./api.js";
import { dialog, field, form, lines } from "./dialog.js";
import { count, draw, h } from "./dom.js";
import { newView, openStory, setView, state } from "./state.js";

const MOST_STORIES = 50;

/** `search` takes the text typed, and gives options: each a `name`, a `detail` and a `choose`. */
export function picker(label, search) {
  const input = h("input", { type: "search", placeholder: label, "aria-label": label });
  const list = h("div.options");
  const element = h("div.picker", { onkeydown }, input, list);

  async function update() {
    const text = input.value;
    const options = await search(text.trim());
    if (text !== input.value) return update();
    draw(list, options, () =>
      options.length ? options.map(option) : h("p", {}, "Nothing matches."),
    );
    return options;
  }

  function option({ name, detail, choose }) {
    if (!choose) return h("p", {}, detail);
    const onclick = () => (element.closest("dialog")?.close(), choose());
    return h("button", { onclick, "data-key": name }, h("bdi", {}, name), h("small", {}, detail));
  }

  const tryUpdate = () =>
    update().catch((problem) => draw(list, problem.message, () => problem.message));

  async function onkeydown(event) {
    const stops = [input, ...list.querySelectorAll("button")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      stops[stops.indexOf(event.target) + step]?.focus();
    } else if (event.key === "Enter" && event.target === input) {
      event.preventDefault();
      await tryUpdate(); // The list may still be that of an earlier letter.
      list.querySelector("button")?.click();
    }
  }

  input.oninput = tryUpdate;
  return { element, input, update, tryUpdate };
}

export async function searchStories(search) {
  const { stories } = await get("v1/stories", { search, limit: MOST_STORIES + 1 });
  const options = stories.slice(0, MOST_STORIES).map(({ name, position }) => ({
    name,
    detail: count(position, "position"),
    choose: () => openStory(name),
  }));
  if (stories.length > MOST_STORIES) options.push({ detail: "There are more. Type to find them." });
  return options;
}

export function pickStory() {
  pick("Open a story", picker("Search stories", searchStories));
}

export function pickCharacter(side, characters) {
  const option = (character, audience, detail) => ({
    name: audience.length ? `${character}, with ${audience.join(", ")}` : character,
    detail,
    choose: () =>
      setView(side, { ...newView(character, audience), tab: state.views[side].tab }, "push"),
  });
  const all = characters.flatMap(({ name, persona, audiences }) => [
    option(name, [], persona),
    ...audiences.map((audience) => option(name, audience, "")),
  ]);

  function search(text) {
    const found = all.filter(({ name }) => name.toLowerCase().includes(text.toLowerCase()));
    const exact = found.find(({ name }) => name.toLowerCase() === text.toLowerCase());
    // Only the latest characters are listed, and any name at all has a view.
    if (exact) return [exact, ...found.filter((other) => other !== exact)];
    return text ? [...found, option(text, [], "Use this name")] : found;
  }
  pick("Choose a character", picker("Search, or type any name", search));
}

export function pickAudience(side) {
  const { character, audience, tab } = state.views[side];
  const content = [
    h("p", {}, "Keep to what these witnessed too. Each audience has memory of its own."),
    field("Names", "names", audience.join("\n"), { rows: 3, hint: "one to a line" }),
  ];
  form("Audience", content, "Apply", ({ names }) =>
    setView(side, { ...newView(character, lines(names)), tab }, "push"),
  );
}

function pick(title, { element, tryUpdate }) {
  dialog(title, element).setAttribute("closedby", "any");
  tryUpdate();
}
