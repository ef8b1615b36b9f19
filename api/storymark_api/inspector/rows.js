// The timeline's rows: events, and between them each bookmark at the point that it is synced to.

import { editEvent, fork, retractEvent } from "./actions.js";
import { button, h, number, tag } from "./dom.js";
import { setView } from "./state.js";

export function rows({ timeline, sides }) {
  const { events, earlier, later } = timeline;
  const lanes = sides.map(({ side, view, timeline, trace }) => ({
    side,
    name: view.character,
    missed: new Set(timeline.events.filter((event) => !event.witnessed).map(({ id }) => id)),
    lit: new Set(trace?.events.map(({ id }) => id)),
  }));
  const found = events.map((event, i) => {
    const isNewTime = event.at && event.at !== events[i - 1]?.at;
    const time = isNewTime && row("div.time", {}, "", lanes.map(line), h("bdi", {}, event.at));
    return [event.position, [time, eventRow(event, lanes)]];
  });
  for (const { side, view, glance } of sides) {
    const groups = Map.groupBy(glance.bookmarks, (bookmark) => bookmark.synced_to);
    for (const [position, bookmarks] of groups) {
      if (position > (earlier ?? 0) && position < (later ?? Infinity)) {
        found.push([position, bookmarkRow(side, view, bookmarks, lanes)]);
      }
    }
  }
  return found.sort(([a], [b]) => a - b).map(([, element]) => element);
}

function row(selector, attributes, label, lanes, ...content) {
  return h(
    `${selector}.row`,
    { role: "listitem", ...attributes },
    h("span.position", {}, label),
    lanes,
    h("div.content", {}, content),
  );
}

const line = ({ side }) => h(`span.lane.side-${side}`);

function eventRow(event, lanes) {
  const missed = lanes.filter((lane) => lane.missed.has(event.id));
  const lit = lanes.filter((lane) => lane.lit.has(event.id));
  const dots = lanes.map((lane) =>
    h(`span.lane.side-${lane.side}`, {}, h(missed.includes(lane) ? "i.dot.hollow" : "i.dot")),
  );
  const attributes = {
    class: [
      missed.length && (missed.length === lanes.length ? "missed" : "half-missed"),
      lit.length && "lit",
      lit.length && `side-${lit.at(-1).side}`,
    ],
    tabindex: -1,
    "data-position": event.position,
    "data-key": `event ${event.id}`,
  };
  return row(
    "div.event",
    attributes,
    number(event.position),
    dots,
    h(
      "p.text",
      {},
      event.actor && h("span.actor", {}, h("bdi", {}, event.actor), ": "),
      h("bdi", {}, event.text),
    ),
    missed.length > 0 && tag(`${missed.map(({ name }) => name).join(" and ")} missed this`),
    event.edited && tag("edited"),
    Object.entries(event.sets ?? {}).map(([question, answer]) =>
      tag(`${question} ${answer}`, "Set"),
    ),
    h(
      "div.actions",
      {},
      button("Edit", () => editEvent(event), { kind: "quiet.now-only", key: null }),
      button("Retract", () => retractEvent(event), { kind: "quiet.now-only", key: null }),
      button("Fork here", () => fork(event.position), { key: null }),
    ),
  );
}

function bookmarkRow(side, view, bookmarks, lanes) {
  const marks = lanes.map((lane) =>
    h(`span.lane.side-${lane.side}`, {}, lane.side === side && h("i.ribbon")),
  );
  const flag = ({ id, question, answer }) =>
    button(question, () => setView(side, { open: id, tab: "memory", versionsAfter: null }), {
      kind: "flag",
      class: [id === view.open && "open"],
      title: `${question}\n${answer ?? "Not known"}`,
      tabindex: -1, // Its card is the keyboard's way to it.
    });
  const label = `${view.character}'s bookmarks, synced to here`;
  return row(`div.flags.side-${side}`, { "aria-label": label }, "", marks, bookmarks.map(flag));
}
