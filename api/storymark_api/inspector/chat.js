// The chat tab: the view's latest events, and a line to which the character replies.

import { path, stream } from "./api.js";
import { field } from "./dialog.js";
import { draw, empty, h } from "./dom.js";
import { set } from "./state.js";

// Not `randomUUID`, which a page has only over HTTPS or on loopback.
const newId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(16);

export function chatTab(story, { character, audience }) {
  const log = h("div.scroller.bubbles", { role: "log", tabindex: 0 });
  const refusal = h("p.refusal", { role: "alert" });
  const send = h("button.primary", {}, "Send");
  const form = h(
    "form.ask.now-only",
    { onsubmit },
    field("As", "actor", audience[0] ?? "Player", { required: true }),
    field("Say", "text", "", { placeholder: "Your line, or none" }),
    send,
  );
  const past = h("p.hint.past-only", {}, "This is the past. Fork the story to chat on from here.");
  let recent = [];
  let reply = null; // The one being streamed, until it is among the recent events.
  let failed = null; // A request whose line may be stored already. Its id then marks the repeat.

  function drawLog() {
    const bubble = ({ actor, text }, more) =>
      h(
        "p.bubble",
        { class: [actor ? isTheirs(actor) && "theirs" : "narration", more] },
        actor && h("bdi.actor", {}, actor),
        h("bdi", {}, text),
      );
    const changed = draw(log, [recent, reply], () => [
      recent.map((event) => bubble(event)),
      reply && bubble(reply, "streaming"),
      !recent.length && !reply && empty(`Say something to ${character}`),
    ]);
    if (changed) log.scrollTop = log.scrollHeight;
  }

  const isTheirs = (actor) => actor.toLowerCase() === character.toLowerCase();

  async function onsubmit(event) {
    event.preventDefault();
    const { actor, text } = Object.fromEntries(new FormData(form));
    const line = text.trim() ? { actor, text } : {};
    const isRepeat = failed && failed.actor === line.actor && failed.text === line.text;
    const body = { character, audience, ...line, id: isRepeat ? failed.id : newId() };
    const streamed = (reply = { actor: character, text: "" });
    [send.disabled, refusal.textContent, form.elements.text.value] = [true, "", ""];
    drawLog();
    try {
      for await (const [name, data] of stream(path(story, "reply"), body)) {
        if (name === "error") throw new Error(data.detail);
        if (!streamed.text) set({}); // The player's line is in the story by now.
        if (name === "delta") streamed.text += data.text;
        if (name === "done") Object.assign(streamed, data);
        drawLog();
      }
      if (!streamed.id) throw new Error("The reply was cut off, and is not in the story.");
      failed = null;
    } catch (problem) {
      refusal.textContent = problem.message;
      form.elements.text.value ||= text;
      [failed, reply] = [body, null];
    }
    send.disabled = false;
    set({});
  }

  function update({ glance }, { status }) {
    recent = glance.recent;
    if (reply?.id && status.position >= reply.position) reply = null;
    drawLog();
  }
  return { element: h("div.chat", {}, log, refusal, form, past), update };
}
