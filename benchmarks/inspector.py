"""The inspector on a long story, against a short one in the same run: its routes, and its page."""

import json
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from benchmarks.changes import PERSONA
from benchmarks.data import table_talk
from benchmarks.rig import Rig, rig
from benchmarks.slow_log import longest_script
from benchmarks.speed import lines_of
from benchmarks.stand_in import StandIn
from storymark_schemas.events import NewEvent
from storymark_schemas.records import memory_id

SIZES = (1_000, 100_000)
ROUNDS, PAGE_ROUNDS, TURNS, STORIES = 200, 20, 20, 5_000
GOLD = "How much gold is left?"

# Gives a position to an input, and resolves once the frame that has that event is painted.
MOVE = """async ([id, position]) => {
  const input = document.getElementById(id), started = performance.now();
  input.value = position;
  input.dispatchEvent(new Event("change"));
  do await new Promise((next) => requestAnimationFrame(() => setTimeout(next)));
  while (!document.querySelector(`[data-position="${position}"]`));
  return (performance.now() - started) / 1000;
}"""


def inspector(data: Path) -> Iterator[str]:
    talk = table_talk(data)
    with tempfile.TemporaryDirectory() as folder:
        # Memory is made on one server and looked at on another, where nothing is being embedded.
        with rig(StandIn()) as it:
            for size in SIZES:
                _play(it, f"s{size}", lines_of(talk, size))
                it.client.export(f"s{size}", Path(folder, str(size)))
        with rig() as it:
            for size in SIZES:
                it.client.restore(f"s{size}", Path(folder, str(size)))
            yield f"{'':<24}{SIZES[0]:>11,}{SIZES[1]:>11,} events"
            with longest_script(it) as longest:
                yield from _routes(it)
                yield longest()
            yield from _page(it)
            for n in range(STORIES):
                it.client.fork(f"s{SIZES[0]}", f"save {n}")
            connection = HTTPConnection("127.0.0.1", it.port)
            times = [_get(connection, f"/v1/stories?limit=51&search={n}") for n in range(ROUNDS)]
            yield f"a search of {STORIES:,} stories {median(times) * 1000:.2f} ms"


def _play(it: Rig, story: str, events: list[NewEvent]) -> None:
    """Laura misses a fifth of it, and one answer has a version for every tenth event."""
    for n in range(len(events)):
        if n % 5 == 0:
            events[n] = events[n].model_copy(update={"witnesses": ["Liam"]})
        elif n % 10 == 1:
            events[n] = events[n].model_copy(update={"sets": {GOLD: str(n)}})
    it.client.set_persona(story, "Laura", PERSONA)
    step = len(events) // TURNS
    for start in range(0, len(events), step):
        it.extend(story, events[start : start + step])
        it.client.recall(story, "Laura")
        while it.client.health().due:  # Not `wait`, which would wait for every vector too.
            time.sleep(0.01)


def _routes(it: Rig) -> Iterator[str]:
    connection, gold = HTTPConnection("127.0.0.1", it.port), memory_id("bookmark", GOLD)
    paths = {
        "status": "",
        "characters": "/characters",
        "timeline": "/timeline?character=Laura",
        "timeline, anywhere": "/timeline?character=Laura&around={}",
        "timeline, as_of": "/timeline?character=Laura&as_of={}",
        "glance": "/characters/Laura/glance",
        "glance, as_of": "/characters/Laura/glance?as_of={}",
        "trace, as_of": f"/characters/Laura/trace?id={gold}&as_of={{}}",
    }
    for label, path in paths.items():

        def ask(size: int, position: int, path: str = path) -> float:
            return _get(connection, f"/v1/stories/s{size}{path.format(position)}")

        yield _compared(label, ask, ROUNDS)


def _page(it: Rig) -> Iterator[str]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        pages = {size: browser.new_page() for size in SIZES}

        def load(size: int, _: int) -> float:
            page = pages[size]
            page.goto("about:blank")
            page.goto(f"http://127.0.0.1:{it.port}/#story=s{size}&character=Laura&character2=Liam")
            page.locator(".event").first.wait_for(state="attached")
            return float(page.evaluate("performance.now()")) / 1000

        def move(input: str) -> Callable[[int, int], float]:
            def moved(size: int, position: int) -> float:
                # From the start, so that the event is never in the window already.
                pages[size].evaluate(MOVE, [input, 2])
                return float(pages[size].evaluate(MOVE, [input, position]))

            return moved

        yield _compared("page, first drawn", load, PAGE_ROUNDS)
        yield _compared("page, going to an event", move("go-to"), PAGE_ROUNDS)
        yield _compared("page, moving the slider", move("as-of"), PAGE_ROUNDS)


def _compared(label: str, timed: Callable[[int, int], float], rounds: int) -> str:
    """In turns, at positions across the later half of each story, where every page is full."""
    times = [
        [timed(size, size // 2 + size * n // (2 * rounds)) for size in SIZES] for n in range(rounds)
    ]
    short, long = (median(column) for column in zip(*times, strict=True))
    return f"{label:<24}{short * 1000:8.2f} ms{long * 1000:8.2f} ms  {long / short:.2f} x"


def _get(connection: HTTPConnection, path: str) -> float:
    started = time.perf_counter()
    connection.request("GET", path)
    response = connection.getresponse()
    body = response.read()
    seconds = time.perf_counter() - started
    assert response.status == 200, json.loads(body)
    return seconds
