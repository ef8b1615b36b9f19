// The top bar: which story, what it has cost, and what has gone wrong.

import { fork } from "./actions.js";
import { call, path } from "./api.js";
import { attempt, dialog } from "./dialog.js";
import { button, byId, count, draw, h, number } from "./dom.js";
import { pickStory } from "./picker.js";
import { showPins } from "./pins.js";
import { state } from "./state.js";

const details = h("div.details");

export function drawHeader(data) {
  const status = data?.status;
  const name = status?.name ?? state.story;
  draw(
    byId("title"),
    [name],
    () => name && button(name, pickStory, { kind: "menu", key: "story" }),
  );
  draw(
    byId("tools"),
    !status,
    () => status && [button("Pins", showPins), button("Fork", () => fork(state.as_of))],
  );
  const figures = status ? figuresOf(status) : [];
  draw(byId("report"), figures, () => status && reportButton(figures));
  draw(details, [status], () => status && detailsOf(status));
}

function figuresOf({ events, spend, views, degraded }) {
  const waiting = views.flatMap((view) => view.waiting ?? []);
  const setAside = views.flatMap((view) => view.set_aside).length;
  return [
    ["Events", number(events)],
    ["Model calls", number(spend.calls)],
    ["Tokens", number(spend.input_tokens + spend.output_tokens)],
    ["Lag", waiting.length ? seconds(Math.max(...waiting)) : "none"],
    ["Set aside", setAside ? count(setAside, "step") : "none", setAside > 0],
    ...(degraded ? [["Memory", "degraded", true]] : []),
  ];
}

function reportButton(figures) {
  const figure = ([label, value, bad]) =>
    h("span", { class: [bad && "bad"] }, h("small", {}, label), " ", h("b", {}, value));
  const show = () => dialog("Spend, lag and failures", details, closer()).classList.add("wide");
  return button(figures.map(figure), show, { kind: "figures", key: "report" });
}

const closer = () =>
  h(
    "footer",
    {},
    button("Close", ({ target }) => target.closest("dialog").close()),
  );

function detailsOf({ spend, tokens_today, unembedded, unembeddable, views, degraded }) {
  const row = (cell, values) =>
    h(
      "tr",
      {},
      values.map((value) => h(cell, {}, value)),
    );
  const failures = views.flatMap((view) =>
    failuresOf(view).map((text) => `${nameOf(view)}: ${text}`),
  );
  if (unembeddable) failures.push(`The embedder refused ${count(unembeddable, "text")}.`);
  return [
    degraded && h("p.refusal", {}, degraded),
    h(
      "p",
      {},
      `${count(spend.calls, "model call")}, with ${count(spend.input_tokens, "token")} in and `,
      `${number(spend.output_tokens)} out. Today's cap has counted ${number(tokens_today)}. `,
      unembedded > 0 && `Only their words can find ${count(unembedded, "text")} yet.`,
    ),
    views.length
      ? h(
          "table",
          {},
          row("th", ["View", "Events", "Read for facts", "Behind", "Waiting"]),
          views.map((view) =>
            row("td", [
              nameOf(view),
              ...[view.events, view.covered, view.behind].map(number),
              view.waiting === null ? "–" : seconds(view.waiting),
            ]),
          ),
        )
      : h("p", {}, "Nobody has asked for any memory in this story yet."),
    failures.map((text) => h("p.refusal", {}, text)),
    (unembeddable > 0 || views.some((view) => view.set_aside.length)) &&
      button("Retry what is set aside", retry, { kind: "primary" }),
  ];
}

function failuresOf({ set_aside, last_failure }) {
  if (!set_aside.length) return last_failure ? [`a step failed earlier. ${last_failure}`] : [];
  return set_aside.map(
    ({ step, positions, cause }) =>
      `${step}${positions ? ` of ${positions.map(number).join(" to ")}` : ""} is set aside. ${cause}`,
  );
}

function retry({ target }) {
  target.closest("dialog").close();
  attempt(async () => {
    const { steps } = await call("POST", path(state.story, "retry"));
    return `Queued ${count(steps, "step")} again.`;
  });
}

const nameOf = ({ character, audience }) => [character, ...audience].join(" + ");

const seconds = (value) => `${number(Math.ceil(value))} s`;
