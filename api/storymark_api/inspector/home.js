// The first page: the stories, or how to make one.

import { addEvent } from "./actions.js";
import { button, byId, draw, h } from "./dom.js";
import { picker, searchStories } from "./picker.js";

const stories = picker("Search stories", searchStories);

export async function showHome() {
  const any = (await stories.update()).length > 0 || stories.input.value !== "";
  const start = (kind) => button("Start a story", () => addEvent(), { kind });
  byId("home").hidden = false;
  const changed = draw(byId("home"), any, () =>
    any
      ? [h("header", {}, h("h1", {}, "Stories"), start("plain")), stories.element]
      : [
          h("h1", {}, "No stories yet"),
          h("p", {}, "A story exists from its first event, and appears here at once."),
          h(
            "pre",
            {},
            'storymark append inn "I hid the key in the well." --actor Jory --witness Mira',
          ),
          h("pre", {}, "storymark import story.txt --story inn"),
          h("p", {}, start("primary"), h("a", { href: "docs" }, "Read the API")),
        ],
  );
  if (changed) stories.input.focus();
}
