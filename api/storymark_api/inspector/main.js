// The loop: read what the state asks for, and draw it. Polling keeps it live.

import { addEvent } from "./actions.js";
import { key } from "./api.js";
import { byId } from "./dom.js";
import { drawHeader } from "./header.js";
import { showHome } from "./home.js";
import { askForKey } from "./key.js";
import { load } from "./load.js";
import { drawPanels } from "./panel.js";
import { drawSlider } from "./slider.js";
import { onChange, setView, state } from "./state.js";
import { drawTimeline } from "./timeline.js";

const POLL_MS = 1500;

let busy = false;
let again = false;
let shown = null;

/** One round at a time. Changes that come meanwhile, as in a drag, merge into the next. */
async function refresh() {
  again = true;
  if (busy) return;
  busy = true;
  while (again) {
    again = false;
    await round();
  }
  busy = false;
}

async function round() {
  const asked = state;
  if (asked.story !== shown) show(null);
  byId("key").hidden = !key.get();
  try {
    if (asked.story) {
      const data = await load(asked);
      if (asked.story === state.story) show(data);
    } else {
      await showHome();
    }
    trouble(null);
  } catch (problem) {
    if (problem.status === undefined) reportError(problem);
    // What is shown stays through an outage, but not once it is refused or gone.
    if (problem.status >= 400 && problem.status < 500) show(null);
    trouble(problem.status === 401 ? null : problem.message);
    if (problem.status === 401) await askForKey(key.get() && problem.message);
  }
}

function show(data) {
  shown = data?.story ?? null;
  document.title = data ? `${data.status.name} · Storymark` : "Storymark";
  document.body.classList.toggle("past", data?.as_of != null);
  byId("home").hidden = true;
  byId("story").hidden = !data;
  drawHeader(data);
  if (!data) return;
  drawSlider(data);
  drawPanels(data);
  drawTimeline(data);
  const [first] = data.characters;
  if (first && !state.views[0].character) setView(0, { character: first.name });
}

function trouble(message) {
  byId("trouble").hidden = !message;
  // The same text again would be read out again.
  if (message && byId("trouble").textContent !== message) byId("trouble").textContent = message;
}

byId("key").onclick = () => askForKey();
byId("add").onclick = () => addEvent();
onChange(refresh);
setInterval(() => document.hidden || busy || refresh(), POLL_MS);
refresh();
