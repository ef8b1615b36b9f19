// One character's column: who they are, and tabs for their memory, a query and a chat.

import { catchUp } from "./actions.js";
import { chatTab } from "./chat.js";
import { button, draw, empty, h, number } from "./dom.js";
import { memoryTab } from "./memory.js";
import { pickAudience, pickCharacter } from "./picker.js";
import { queryTab } from "./query.js";
import { SIDES, newView, setView } from "./state.js";

const TABS = { memory: ["Memory", memoryTab], query: ["Query", queryTab], chat: ["Chat", chatTab] };

const panels = SIDES.map((side) => {
  const element = h(`section.column.panel.side-${side}`, { "data-side": side });
  document.querySelector(".columns").append(element);
  return { side, element, head: h("header") };
});

export function drawPanels(data) {
  for (const panel of panels) {
    const mine = data.sides.find(({ side }) => side === panel.side);
    panel.element.hidden = !mine && panel.side > 0;
    if (mine) drawPanel(panel, mine, data);
    else draw(panel.element, data.characters, () => nobody(panel.side, data.characters));
  }
}

function nobody(side, characters) {
  return empty(
    "Whose memory?",
    h("p", {}, "A character exists once they are named. Anyone has witnessed the public events."),
    button("Choose a character", () => pickCharacter(side, characters), { kind: "primary" }),
  );
}

function drawPanel(panel, mine, data) {
  const { view, glance } = mine;
  // Tabs hold what is being typed, so they are made anew only for another view.
  draw(panel.element, [data.story, view.character, view.audience], () => {
    const make = ([name, [, tab]]) => [name, tab(data.story, view, panel.side)];
    panel.tabs = Object.fromEntries(Object.entries(TABS).map(make));
    panel.element.ariaLabel = view.character;
    return [panel.head, Object.values(panel.tabs).map((tab) => tab.element)];
  });
  const current = Object.hasOwn(TABS, view.tab) ? view.tab : "memory";
  const { behind, pending } = glance;
  const shown = [view.character, view.audience, current, behind, pending, data.characters];
  draw(panel.head, [shown, data.sides.length], () => head(mine, current, data));
  for (const [name, tab] of Object.entries(panel.tabs)) tab.element.hidden = name !== current;
  panel.tabs[current].update(mine, data);
}

function head({ side, view, glance }, current, { characters, sides }) {
  const { character, audience } = view;
  const known = characters.find(({ name }) => name.toLowerCase() === character.toLowerCase());
  const tab = ([name, [label]]) =>
    button(label, () => setView(side, { tab: name }), {
      kind: "tab",
      "aria-current": name === current && "true",
    });
  return [
    h(
      "div.who",
      {},
      h("span.avatar", { "aria-hidden": "true" }, [...character][0]),
      button(character, () => pickCharacter(side, characters), { kind: "menu", key: "character" }),
      button(
        audience.length ? `with ${audience.join(", ")}` : "Audience",
        () => pickAudience(side),
        {
          kind: "quiet.audience",
          key: "audience",
        },
      ),
      side > 0 &&
        button("×", () => setView(side, newView(), "push"), { "aria-label": "Stop comparing" }),
      !side &&
        sides.length < 2 &&
        button("Compare", () => pickCharacter(1, characters), { kind: "plain" }),
    ),
    h("p.persona", { title: known?.persona }, known?.persona),
    h("nav", {}, Object.entries(TABS).map(tab), lag(view, glance)),
  ];
}

/** Work that is pending may be only the story's embedding, so it does not hide the button. */
function lag(view, { behind, pending }) {
  const working = pending && h("i.working", { title: "A pass or indexing is due or running" });
  if (!behind) return h("span.lag", {}, working, pending ? "Working" : "Up to date");
  const title = "Recall once, which buys one pass of the model. Looking alone costs nothing.";
  const action = button("Catch up", () => catchUp(view), { kind: "primary.now-only", title });
  return h("span.lag", {}, working, `${number(behind)} behind`, action);
}
