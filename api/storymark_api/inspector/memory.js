// The memory tab: bookmarks, insights and facts. An open one shows where it comes from.

import { correct, forget } from "./actions.js";
import { button, draw, empty, h, number, tag } from "./dom.js";
import { setView } from "./state.js";
import { reveal } from "./timeline.js";

// Each list of a glance, with the kinds that page through it.
const SECTIONS = [
  ["Bookmarks", "bookmarks", ["sets", "bookmark"]],
  ["Insights", "insights", ["insight"]],
  ["Facts", "facts", ["pins", "fact"]],
];

export function memoryTab() {
  const element = h("div.scroller.memory");
  let revealed;

  function update(mine, { status, as_of }) {
    const { view, glance, trace } = mine;
    draw(element, [view, glance, trace, status.degraded, as_of === null], () => {
      const sections = SECTIONS.map((kind) => section(kind, mine)).filter(Boolean);
      return sections.length ? sections : nothing(mine, status.degraded, as_of !== null);
    });
    // A memory that has just been opened, but not one that a link names, moves the timeline.
    if (revealed !== undefined && revealed !== view.open && trace) {
      element.querySelector(".card.open")?.scrollIntoView({ block: "nearest" });
      if (trace.events.length) reveal(trace.events.at(-1).position);
    }
    revealed = view.open;
  }
  return { element, update };
}

function nothing({ view: { character }, glance }, degraded, past) {
  if (!glance.recent.length)
    return empty(`${character} has witnessed nothing${past ? " yet" : ""}`);
  const why = past
    ? "No memory rests only on what had happened by this position."
    : (degraded ?? "Memory is made only when somebody asks for it. Catch up does that once.");
  return empty("No memory yet", h("p", {}, why));
}

function section([title, list, kinds], mine) {
  const { side, view, glance } = mine;
  const of = (cursors) => Object.entries(cursors).filter(([kind]) => kinds.includes(kind));
  const [paged, next] = [of(view.after), of(glance.next)];
  if (!glance[list].length && !paged.length && !next.length) return null;
  const turn = (label, cursors) =>
    button(label, () => setView(side, { after: Object.fromEntries(cursors) }), {
      key: label + title,
    });
  const all = Object.entries(view.after);
  return h(
    `section.${list}`,
    {},
    h(
      "header",
      {},
      h("h3", {}, title),
      paged.length > 0 &&
        turn(
          "Latest",
          all.filter(([kind]) => !kinds.includes(kind)),
        ),
      next.length > 0 && turn("Older", [...all, ...next]),
    ),
    glance[list].map((memory) => card(memory, mine)),
  );
}

function card(memory, { side, view, trace }) {
  const open = Boolean(trace) && memory.id === view.open;
  const lit = trace?.facts.some(({ id }) => id === memory.id);
  const toggle = () => setView(side, { open: open ? null : memory.id, versionsAfter: null });
  return h(
    "article.card",
    { class: [open && "open", lit && "lit"] },
    button(memory.question ? bookmark(memory) : statement(memory), toggle, {
      kind: "summary",
      key: memory.id,
      "aria-expanded": String(open),
    }),
    open &&
      h(
        "div.trace",
        {},
        history(trace, side, view),
        list(
          "From these facts",
          trace.facts.map((fact) => step(fact.position, fact.text)),
        ),
        !trace.facts.length &&
          list(
            "Cites",
            trace.events.map(({ position, actor, text }) =>
              step(position, actor ? `${actor}: ${text}` : text),
            ),
          ),
        h(
          "footer.now-only",
          {},
          !memory.certain && button("Correct", () => correct(view, memory)),
          button("Forget", () => forget(view, memory)),
        ),
      ),
  );
}

function bookmark({ question, answer, type, synced_to, skimmed, certain, pinned }) {
  return [
    h(
      "span.question",
      {},
      h("bdi", {}, question),
      type !== "state" && tag(type),
      skimmed && tag("skimmed", "Some of the story was skipped on the way"),
      pinned && tag(certain ? "set by the game" : "pinned"),
    ),
    h("span.at", { title: "Synced to" }, h("i.ribbon"), number(synced_to)),
    h(answer === null ? "bdi.answer.unknown" : "bdi.answer", {}, answer ?? "Not known"),
  ];
}

function statement({ text, position, pinned }) {
  return [
    h("span", {}, h("bdi", {}, text), pinned && tag("pinned")),
    position !== undefined && h("span.at", {}, number(position)),
  ];
}

/** Each sync makes a version, so a run with one answer is shown once, from its first position. */
function history({ versions, next }, side, view) {
  const changes = versions.filter((version, i) => version.answer !== versions[i + 1]?.answer);
  const steps = changes.map(({ synced_to, answer, pinned }) =>
    step(synced_to, [answer ?? "Not known", pinned && tag("pinned")]),
  );
  const turn = (label, versionsAfter) => button(label, () => setView(side, { versionsAfter }));
  return [
    list("How it changed", steps),
    view.versionsAfter && turn("Latest answers", null),
    next && turn("Earlier answers", next),
  ];
}

const list = (title, items) =>
  items.length > 0 && [h("h4", {}, title), h("ol", { "aria-label": title }, items)];

function step(position, content) {
  const options = { kind: "at", key: null, title: "Show on the timeline" };
  return h(
    "li",
    {},
    button(number(position), () => reveal(position), options),
    h("bdi", {}, content),
  );
}
