// Asking for a key.

import { key } from "./api.js";
import { field, form } from "./dialog.js";
import { h } from "./dom.js";

/** `refusal` is why the last one did not work. */
export function askForKey(refusal) {
  const content = [
    h("p", {}, "This server needs a key. It is kept in this tab alone, until the tab is closed."),
    h("pre", {}, "storymark keys create inspector --right admin"),
    // A header cannot carry anything but ASCII.
    field("Key", "secret", "", { type: "password", pattern: "[ -~]*", hint: "empty to forget it" }),
    refusal && h("p.refusal", { role: "alert" }, refusal),
  ];
  return form("Enter a key", content, "Use key", ({ secret }) => key.set(secret.trim()));
}
