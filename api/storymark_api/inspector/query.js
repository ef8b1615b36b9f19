// The query tab: the exact prompt that a recall gives. It asks `as_of`, which leaves no demand.

import { call, path } from "./api.js";
import { field } from "./dialog.js";
import { button, count, draw, empty, h } from "./dom.js";
import { set } from "./state.js";

export function queryTab(story, { character, audience }) {
  const form = h(
    "form.ask",
    { onsubmit },
    field("Query", "query", "", { placeholder: "A question or topic" }),
    field("Tokens", "max_tokens", 1500, { type: "number", min: 1, max: 1e6, required: true }),
    h("button.primary", {}, "Recall"),
  );
  const result = h("div.result", { "aria-live": "polite" });
  let request = {};
  let asked;

  function onsubmit(event) {
    event.preventDefault();
    request = Object.fromEntries(new FormData(form));
    asked = null;
    set({});
  }

  async function update({ glance }, { as_of, status }) {
    const body = { character, audience, as_of: as_of ?? status.position, ...request };
    // A search embeds its query, so it is asked again only when its answer may have changed.
    const now = JSON.stringify([body, glance, status.events]);
    if (now === asked) return;
    asked = now;
    const reply = await call("POST", path(story, "recall"), body).catch(({ message }) => ({
      message,
    }));
    if (now !== asked) return;
    draw(result, reply, () => prompt(reply));
    if (reply.message || reply.pending) asked = null;
  }
  return { element: h("div.scroller", {}, form, result), update };
}

function prompt({ message, prompt, degraded, quotes }) {
  if (message) return h("p.refusal", {}, message);
  if (!prompt)
    return empty("The prompt is empty", h("p", {}, "Nothing is known, or nothing fits."));
  return [
    h(
      "header",
      {},
      h("h3", {}, "The exact prompt"),
      quotes.length > 0 && h("small", {}, `${count(quotes.length, "quote")} found`),
      navigator.clipboard && button("Copy", () => navigator.clipboard.writeText(prompt)),
    ),
    h("pre.prompt", {}, prompt),
    degraded && h("p.hint", {}, degraded),
  ];
}
