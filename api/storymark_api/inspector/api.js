// Calling the API. The key goes only into a header, and is kept only for this tab.

import { parameters } from "./state.js";

const KEY = "storymark key";

export const key = {
  get: () => sessionStorage.getItem(KEY),
  set: (secret) => (secret ? sessionStorage.setItem(KEY, secret) : sessionStorage.removeItem(KEY)),
};

/** `status` is 0 where there was no answer. */
export class Problem extends Error {
  constructor(status, detail) {
    super(status === 403 ? `Refused. ${detail}` : detail);
    this.status = status;
  }
}

/** The path of something in a story. */
export function path(story, ...parts) {
  // A browser resolves "." and "..", even when they are escaped. The API trims the space off again.
  const escape = (part) => encodeURIComponent(/^\.\.?$/.test(part) ? ` ${part}` : part);
  return ["v1/stories", ...[story, ...parts].map(escape)].join("/");
}

export const get = (url, query = {}) => call("GET", `${url}?${parameters(query)}`);

export const call = async (method, url, body) => (await send(method, url, body)).json();

/** Yields each server-sent event as its name and its data. */
export async function* stream(url, body) {
  const reader = (await send("POST", url, body)).body
    .pipeThrough(new TextDecoderStream())
    .getReader();
  let rest = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const blocks = (rest + part.value).split(/\r?\n\r?\n/);
    rest = blocks.pop();
    for (const block of blocks) {
      // Not `.` or the flag `m`, for which U+2028 in a reply would end the line.
      const field = (name) => block.match(`(?:^|\n)${name}: ?([^\r\n]*)`)?.[1];
      if (field("data")) yield [field("event"), JSON.parse(field("data"))];
    }
  }
}

async function send(method, url, body) {
  const headers = {};
  if (key.get()) headers.Authorization = `Bearer ${key.get()}`;
  if (body) headers["Content-Type"] = "application/json";
  const request = { method, headers, body: JSON.stringify(body), cache: "no-store" };
  const response = await fetch(url, request).catch(() => {
    throw new Problem(0, "Storymark does not answer. Is it still running?");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Problem(response.status, problem.detail ?? `The server answered ${response.status}.`);
}
