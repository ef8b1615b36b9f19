// The slider, which looks back to any position. Above it, where each bookmark is synced to.

import { byId, draw, h, number } from "./dom.js";
import { set, state } from "./state.js";
import { reveal } from "./timeline.js";

const slider = byId("as-of");
const typed = byId("position");

function move(position, history) {
  const as_of = position < Number(slider.max) ? Math.max(Math.floor(position), 0) : null;
  const views = state.views.map((view) => ({ ...view, after: {}, versionsAfter: null }));
  set({ as_of, around: null, views }, history);
  drawPosition();
}

// Browsers ration changes to the URL, so a drag writes only its end there.
slider.oninput = () => move(slider.valueAsNumber, "none");
slider.onchange = () => move(slider.valueAsNumber);
typed.onchange = () => move(typed.valueAsNumber);
byId("live").onclick = () => move(Infinity);

export function drawSlider({ status, sides }) {
  const head = status.position;
  slider.max = typed.max = head;
  drawPosition();
  const ticks = sides.map(({ side, glance }) => [side, [...bySyncedTo(glance.bookmarks)]]);
  draw(byId("ticks"), [head, ticks], () =>
    ticks.map(([side, groups]) =>
      groups.map(([position, bookmarks]) =>
        h(`span.ribbon.side-${side}`, {
          style: { left: `${(100 * position) / head}%` },
          title: [`Synced to ${number(position)}`, ...bookmarks.map((b) => b.question)].join("\n"),
          onclick: () => reveal(position),
        }),
      ),
    ),
  );
}

const bySyncedTo = (bookmarks) =>
  Map.groupBy(
    bookmarks.filter((bookmark) => bookmark.synced_to),
    (bookmark) => bookmark.synced_to,
  );

/** From the state and not from what was loaded, which trails a drag. */
function drawPosition() {
  const head = Number(slider.max);
  const position = Math.min(state.as_of ?? head, head);
  slider.value = position;
  slider.style.setProperty("--reached", head ? position / head : 1);
  if (document.activeElement !== typed) typed.value = position;
  byId("live").textContent = position < head ? "Back to now" : "Live";
  byId("live").disabled = position >= head;
}
