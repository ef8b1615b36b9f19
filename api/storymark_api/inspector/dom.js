// Making elements. Strings only ever become text nodes, so no story can bring markup in.

export const byId = (id) => document.getElementById(id);

/** An element from "tag.class.class". Attributes and children that are null or false are left out. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "class") element.classList.add(...value.filter(Boolean));
    else if (name === "style") Object.assign(element.style, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

const nodes = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `key` finds the button again after a redraw, so that it keeps the focus. */
export function button(label, onclick, { kind = "quiet", key = label, ...more } = {}) {
  return h(`button.${kind}`, { type: "button", onclick, "data-key": key, ...more }, label);
}

export const tag = (text, title) => h("span.tag", { title }, text);

export const empty = (title, ...more) => h("div.empty", {}, h("strong", {}, title), more);

const drawn = new WeakMap();

/** Fills `parent` anew only if `data` has changed, so that polling disturbs no selection. */
export function draw(parent, data, build) {
  const json = JSON.stringify(data);
  if (drawn.get(parent) === json) return false;
  drawn.set(parent, json);
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...nodes([build()]));
  if (key) parent.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
  return true;
}

export const number = (value) => value.toLocaleString("en");

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
