"""What the proxy and a reply add before the first token, beside the same model called directly."""

import json
from collections.abc import Iterator
from pathlib import Path
from statistics import median, quantiles
from urllib.parse import urlsplit

from benchmarks.data import table_talk
from benchmarks.rig import WAIT, Rig, Stopwatch, rig
from benchmarks.scripted import Call
from benchmarks.speed import until_quiet
from benchmarks.stand_in import StandIn

HISTORY, TURNS, LINES_A_MESSAGE = 200, 60, 3
SIZES = (200, 2000)
PATH = "/v1/chat/completions"
PROMPT = [
    "Write Laura's next reply in a fictional chat between Laura and Matt.",
    "Laura is a ranger who haggles over every coin. " * 40,
    "[Start a new Chat]",
]


def chat(data: Path) -> Iterator[str]:
    talk, stand_in = [event.text for event in table_talk(data)], StandIn()
    starts = range(0, len(talk), LINES_A_MESSAGE)
    texts = iter(" ".join(talk[n : n + LINES_A_MESSAGE]) for n in starts)
    answer = ""

    def script(call: Call) -> object:
        return answer if call.job == "Chat" else stand_in(call)

    with rig(script) as it:
        for size in SIZES:
            roles = ["assistant", "user"] * (size // 2)
            history = [{"role": role, "content": next(texts)} for role in roles]
            times: dict[str, list[float]] = {"direct": [], "proxy": [], "reply": []}
            for turn in range(TURNS + 1):
                answer, sent = next(texts), history[-HISTORY:] if turn else history
                system = [{"role": "system", "content": text} for text in PROMPT]
                body = {"model": "stand-in", "messages": system + sent, "stream": True}
                direct = Stopwatch(urlsplit(it.model.url).port or 0).first_part(PATH, body)
                proxied = Stopwatch(it.port).first_part(PATH, body)
                story = _settled(it, turn)
                history += [
                    {"role": "assistant", "content": answer},
                    {"role": "user", "content": next(texts)},
                ]
                if turn:
                    times["direct"].append(direct)
                    times["proxy"].append(proxied)
                else:
                    first = proxied
            for _ in range(TURNS):
                answer, line = next(texts), {"character": "Laura", "text": next(texts)}
                path = f"/v1/stories/{story.replace(' ', '%20')}/reply"
                times["reply"].append(Stopwatch(it.port).first_part(path, line))
                _settled(it, 1)

            assert it.client.status(story).events == size + 4 * TURNS + 1
            it.client.delete(story)
            base = median(times["direct"])
            yield f"a chat of {size:,} messages, {HISTORY} sent ({len(json.dumps(body)):,} bytes)"
            for name, seconds in times.items():
                yield (
                    f"  {name:<8}median {median(seconds) * 1000:5.1f} ms  "
                    f"p90 {quantiles(seconds, n=10)[-1] * 1000:5.1f} ms  "
                    f"adds {(median(seconds) - base) * 1000:4.1f} ms  "
                    f"{median(seconds) / base:4.1f} x direct"
                )
            yield f"  the first request, which brings all {size:,}: {first * 1000:,.0f} ms"


def _settled(it: Rig, turn: int) -> str:
    """A player reads and types for longer than the workers take."""
    [story] = it.client.stories()
    it.client.recall(story.name, "Laura", wait=WAIT)
    if not turn:
        until_quiet(it)
    return story.name
