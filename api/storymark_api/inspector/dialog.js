// Dialogs, and the passing notice.

import { button, byId, h } from "./dom.js";
import { set } from "./state.js";

const NOTICE_MS = 6000;

/** Shows a modal dialog, which is removed when it closes. */
export function dialog(title, ...content) {
  const element = h("dialog", { "aria-label": title }, h("h2", {}, title), content);
  element.addEventListener("close", () => element.remove());
  document.body.append(element);
  element.showModal();
  return element;
}

/** A dialog that stays open, with the cause, if `submit` fails. Resolves when it closes. */
export function form(title, content, verb, submit, kind = "primary") {
  const refusal = h("p.refusal", { role: "alert" });
  const confirm = h(`button.${kind}`, {}, verb);
  const footer = h(
    "footer",
    {},
    button("Cancel", () => element.close()),
    confirm,
  );
  const element = dialog(title, h("form", { onsubmit }, content, refusal, footer));

  async function onsubmit(event) {
    event.preventDefault();
    confirm.disabled = true;
    try {
      await submit(Object.fromEntries(new FormData(event.target)));
      element.close();
      set({});
    } catch (problem) {
      refusal.textContent = problem.message;
      confirm.disabled = false;
    }
  }
  return new Promise((resolve) => element.addEventListener("close", resolve));
}

/** With `rows`, it is a text area. */
export function field(label, name, value, { hint, ...attributes } = {}) {
  const input = h(attributes.rows ? "textarea" : "input", {
    name,
    autocomplete: "off",
    ...attributes,
  });
  input.value = value ?? "";
  return h("label.field", {}, h("span", {}, label, hint && h("small", {}, hint)), input);
}

export function checkbox(label, name, checked) {
  return h("label.checkbox", {}, h("input", { type: "checkbox", name, checked }), label);
}

/** Names are one to a line, since a name may hold a comma. */
export const lines = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

let fading;

export function notice(message, failed = false) {
  byId("notice").textContent = message;
  byId("notice").classList.toggle("failed", failed);
  clearTimeout(fading);
  fading = setTimeout(() => (byId("notice").textContent = ""), NOTICE_MS);
}

/** For an action without a dialog, which gives the text of its notice. */
export async function attempt(action) {
  try {
    notice(await action());
    set({});
  } catch (problem) {
    notice(problem.message, true);
  }
}
