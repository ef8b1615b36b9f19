// A story's pins: listing them, adding lore, and unpinning.

import { witnessFields, witnessesOf } from "./actions.js";
import { call, get, path } from "./api.js";
import { dialog, field, form } from "./dialog.js";
import { button, empty, h, number } from "./dom.js";
import { set, state } from "./state.js";

const PAGE = 50;

export function showPins() {
  const { story } = state;
  const list = h("div.pins");
  const refusal = h("p.refusal", { role: "alert" });
  const refuse = (problem) => (refusal.textContent = problem.message);
  const element = dialog(
    "Pins",
    list,
    refusal,
    h(
      "footer",
      {},
      button("Close", () => element.close()),
      button("Pin lore", () => (element.close(), pinLore(story)), { kind: "primary" }),
    ),
  );

  async function show(after) {
    const { pins } = await get(path(story, "pins"), { after, limit: PAGE });
    const unpin = async ({ id }) => {
      await call("DELETE", path(story, "pins", id));
      set({});
      await show(after);
    };
    list.replaceChildren(
      ...pins.map((pin) =>
        h(
          "div.pin",
          {},
          h("span.at", {}, number(pin.position)),
          h("p", {}, h("small", {}, purpose(pin)), h("bdi", {}, pin.text)),
          button("Unpin", () => unpin(pin).catch(refuse)),
        ),
      ),
    );
    if (pins.length === PAGE) {
      list.append(
        button("Later pins", () => show(pins.at(-1).position).catch(refuse), { kind: "more" }),
      );
    } else if (!pins.length) {
      const hint = h("p", {}, "A pin is memory that you write: lore, or a correction.");
      list.append(empty(after ? "No later pins" : "No pins", hint));
    }
  }
  show(0).catch(refuse);
}

function purpose({ character, text, question, replaces, witnesses }) {
  if (!character) return `Lore, for ${witnesses ? witnesses.join(", ") || "nobody" : "everyone"}`;
  if (text === null) return `${character} forgets ${replaces}`;
  return `Corrects ${character}: ${question ?? replaces}`;
}

function pinLore(story) {
  const content = [field("Text", "text", "", { rows: 3, required: true }), witnessFields(null)];
  form("Pin lore", content, "Pin", (values) =>
    call("POST", path(story, "pins"), {
      pins: [{ text: values.text, witnesses: witnessesOf(values) }],
    }),
  );
}
