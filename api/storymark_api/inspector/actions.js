// Changing a story: its events, its memory, and forking it.

import { call, path } from "./api.js";
import { attempt, checkbox, field, form, lines, notice } from "./dialog.js";
import { h, number } from "./dom.js";
import { newView, openStory, state } from "./state.js";

const quote = (text) => h("blockquote", {}, text);

export const witnessFields = (witnesses) => [
  checkbox("Everyone witnesses it", "everyone", !witnesses),
  field("Witnesses", "witnesses", witnesses?.join("\n"), { rows: 2, hint: "one to a line" }),
];

export const witnessesOf = ({ everyone, witnesses }) => (everyone ? null : lines(witnesses));

const eventFields = ({ text, actor, at, witnesses }) => [
  field("Text", "text", text, { rows: 3, required: true }),
  h(
    "div.pair",
    {},
    field("Actor", "actor", actor, { hint: "empty for narration" }),
    field("Story time", "at", at),
  ),
  witnessFields(witnesses),
];

const eventOf = (values) => ({
  text: values.text,
  actor: values.actor.trim() || null,
  at: values.at.trim() || null,
  witnesses: witnessesOf(values),
});

/** With no story open, it starts one. */
export function addEvent() {
  const { story } = state;
  const content = [!story && field("Story", "story", "", { required: true }), eventFields({})];
  form(story ? "Add an event" : "Start a story", content, "Add", async (values) => {
    await call("POST", path(story ?? values.story, "events"), { events: [eventOf(values)] });
    if (!story) openStory(values.story.trim());
  });
}

export function editEvent(event) {
  const url = path(state.story, "events", event.id);
  form(`Edit event ${number(event.position)}`, eventFields(event), "Save", async (values) => {
    // Only what changed: the rest may have been edited elsewhere since this dialog opened.
    const changed = ([name, value]) => JSON.stringify(value) !== JSON.stringify(event[name]);
    const changes = Object.entries(eventOf(values)).filter(changed);
    if (changes.length) await call("PATCH", url, Object.fromEntries(changes));
  });
}

export function retractEvent({ id, position, text }) {
  const url = path(state.story, "events", id);
  const content = [
    quote(text),
    h("p", {}, "Memory that was made from it dies with it. A retraction is final."),
    checkbox("Also erase its text, from the past and from every fork", "erase"),
  ];
  const submit = ({ erase }) => call("DELETE", `${url}?erase=${Boolean(erase)}`);
  form(`Retract event ${number(position)}`, content, "Retract", submit, "danger");
}

export function correct({ character, audience }, { id, question, answer, text }) {
  const url = path(state.story, "characters", character, "correct");
  const target = question ? { question } : { replaces: id };
  const content = [
    question && quote(question),
    field("What is right", "text", answer ?? text, { rows: 3, required: true }),
    h("p", {}, "This makes a pin, which outranks the model. Unpin it to undo this."),
  ];
  form("Correct a memory", content, "Correct", ({ text }) =>
    call("POST", url, { text, audience, ...target }),
  );
}

export function forget({ character, audience }, { id, question, text }) {
  const url = path(state.story, "characters", character, "forget");
  const content = [
    quote(question ?? text),
    h("p", {}, "The events stay. This makes a pin, which hides the memory. Unpin it to undo this."),
  ];
  form("Forget a memory", content, "Forget", () => call("POST", url, { id, audience }), "danger");
}

/** `at` is a position, or null for the story's end. */
export function fork(at) {
  const { story, views } = state;
  const content = [
    h("p", {}, "The new story shares this one's past and memory. No model is called."),
    field("Name", "into", `${story} fork`, { required: true }),
  ];
  form(
    at === null ? "Fork the story" : `Fork at ${number(at)}`,
    content,
    "Fork",
    async ({ into }) => {
      const { position } = await call("POST", path(story, "fork"), { into, at });
      openStory(
        into.trim(),
        views.map(({ character, audience }) => newView(character, audience)),
      );
      notice(`Forked from ${story} at ${number(position)}.`);
    },
  );
}

/** A recall without `as_of`, which leaves a demand. */
export function catchUp({ character, audience }) {
  attempt(async () => {
    const { degraded } = await call("POST", path(state.story, "recall"), { character, audience });
    if (degraded) throw new Error(degraded);
    return `${character} is catching up.`;
  });
}
