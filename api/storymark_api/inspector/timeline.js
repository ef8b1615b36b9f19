// The window of events: which part of the story is loaded, and what stays in sight as that moves.

import { button, byId, draw, empty, number } from "./dom.js";
import { rows } from "./rows.js";
import { set, state } from "./state.js";

const MARGIN_ROWS = 15;

const scroller = byId("events");
const eventRows = () => [...scroller.querySelectorAll(".event")];
const positionOf = (row) => Number(row.dataset.position);

let loaded = { events: [], earlier: null, later: null };
let place = null; // The story and slider position that were last drawn.
let around = null; // What this file last made of the state's; any other value came from a link.
let wanted = null; // A position to bring into sight.
let heading = null; // "earlier" or "later", while crossing positions that hold no events.

/** Brings a position into sight, or with null the end. */
export function reveal(position) {
  wanted = position ?? Infinity;
  moveTo(position);
}

function moveTo(position) {
  around = position;
  set({ around });
}

export function drawTimeline(data) {
  if (data.around !== state.around) return; // The right window is on its way.
  const here = JSON.stringify([data.story, data.as_of]);
  if (here !== place || data.around !== around) wanted ??= data.around ?? Infinity;
  const following = isAtEnd();
  const anchor = inSight()[0];
  const top = anchor?.getBoundingClientRect().top;
  const known = new Set(loaded.events.map((event) => event.id));
  [place, around, loaded] = [here, data.around, data.timeline];

  scroller.style.setProperty("--digits", number(loaded.events.at(-1)?.position ?? 0).length);
  const shown = [data.story, data.timeline, data.sides];
  const changed = draw(scroller, shown, () => [
    loaded.earlier && button("Earlier events", () => cross("earlier"), { kind: "more" }),
    rows(data),
    !(loaded.events.length || loaded.earlier || loaded.later) &&
      empty("No events at this position"),
    loaded.later && button("Later events", () => cross("later"), { kind: "more" }),
  ]);

  const kept = anchor && eventRows().find((row) => positionOf(row) === positionOf(anchor));
  if (changed && kept) scroller.scrollTop += kept.getBoundingClientRect().top - top;
  if (wanted !== null) bringIntoSight(wanted);
  else if (changed && following) bringIntoSight(Infinity);
  wanted = null;
  byId("latest").hidden = isAtEnd();
  if (heading && loaded[heading] && loaded.events.every(({ id }) => known.has(id))) cross(heading);
  else heading = null;
}

/** Thousands of rerolls can lie between two events, and one request crosses only so many. */
function cross(direction) {
  heading = direction;
  reveal(loaded[direction]);
}

function bringIntoSight(position) {
  if (position === Infinity) return scroller.scrollTo({ top: scroller.scrollHeight });
  const row = eventRows().findLast((row) => positionOf(row) <= position) ?? eventRows()[0];
  if (row && !inSight().slice(1, -1).includes(row)) row.scrollIntoView({ block: "center" });
}

function inSight() {
  const { top, bottom } = scroller.getBoundingClientRect();
  return eventRows().filter((row) => {
    const box = row.getBoundingClientRect();
    return box.bottom > top && box.top < bottom;
  });
}

function isAtEnd() {
  return !loaded.later && scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 8;
}

// Near an edge, the window moves to centre on what is in sight. At the end it follows the story.
scroller.onscroll = () => {
  byId("latest").hidden = isAtEnd();
  const [all, seen] = [eventRows(), inSight()];
  if (wanted !== null || !seen.length) return;
  const nearEdge =
    (loaded.earlier && all.indexOf(seen[0]) < MARGIN_ROWS) ||
    (loaded.later && all.length - all.indexOf(seen.at(-1)) < MARGIN_ROWS);
  const middle = positionOf(seen[seen.length >> 1]);
  const next = isAtEnd() ? null : nearEdge || around === null ? middle : around;
  if (next !== around) moveTo(next);
};

// One tab stop for the list, and arrows within it: a stop for each event would bury the panels.
scroller.onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const [all, current] = [eventRows(), event.target.closest(".event")];
  (current ? all[all.indexOf(current) + step] : inSight().at(step > 0 ? 0 : -1))?.focus();
};

byId("latest").onclick = () => reveal(null);
byId("go-to").onchange = ({ target }) => {
  if (target.value && target.checkValidity()) reveal(Math.min(target.valueAsNumber, 1e10 - 1));
  target.value = "";
};
