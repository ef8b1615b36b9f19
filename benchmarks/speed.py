"""Append rate and recall latency over HTTP, each beside its floor in the same run."""

import json
import random
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles

import redis

from benchmarks import bare
from benchmarks.data import table_talk
from benchmarks.rig import WAIT, Rig, Stopwatch, rig
from benchmarks.stand_in import StandIn
from storymark.launcher.children import child
from storymark.launcher.services import listen
from storymark_schemas.events import NewEvent

BATCH = 100
SIZES = (1_000, 10_000, 100_000)
ROUNDS = 1000
HELD_OUT = 3000


def append(data: Path) -> Iterator[str]:
    talk = table_talk(data)[:10_000]
    events = [{"id": str(n), "actor": e.actor, "text": e.text} for n, e in enumerate(talk)]
    party = [{**event, "witnesses": ["Laura", "Liam", "Sam", "Travis"]} for event in events]
    with rig() as it:
        connection, watch = redis.Redis.from_url(it.redis_url), Stopwatch(it.port)
        times: dict[str, list[float]] = {}

        @contextmanager
        def timed(name: str) -> Iterator[None]:
            started = time.perf_counter()
            yield
            times.setdefault(name, []).append(time.perf_counter() - started)

        for start in range(0, len(events), BATCH):
            batch, seen = events[start : start + BATCH], party[start : start + BATCH]
            encoded = [json.dumps(event) for event in batch]
            with timed("bare pipelined XADD"):
                pipeline = connection.pipeline(transaction=False)
                for event in encoded:
                    pipeline.xadd("benchmark:stream", {"event": event})
                pipeline.execute()
            with timed("HTTP"):
                watch.post("/v1/stories/http/events", {"events": batch})
            with timed("HTTP, four witnesses"):
                watch.post("/v1/stories/party/events", {"events": seen})
            with timed("Python client"):
                it.client.append("client", batch)
        rates = {name: len(events) / sum(seconds) for name, seconds in times.items()}

        pipeline = connection.pipeline(transaction=False)
        for fields in events:
            pipeline.xadd("storymark:inbox", {"event": json.dumps({"story": "inbox", **fields})})
        started = time.perf_counter()
        pipeline.execute()
        while connection.xlen("storymark:inbox"):
            time.sleep(0.005)
        rates["inbox, until stored"] = len(events) / (time.perf_counter() - started)
    for name, rate in rates.items():
        yield f"{name:<24}{rate:>9,.0f} events/s  {rate / rates['bare pipelined XADD']:.2f} of bare"


def recall(data: Path) -> Iterator[str]:
    talk = table_talk(data)
    queries = new_queries(talk)
    with rig(StandIn()) as it, _floor(it) as floor_port:
        for size in SIZES:
            story, path = f"s{size}", f"/v1/stories/s{size}/recall"
            live_in(it, story, lines_of(talk, size))
            watch, floor = Stopwatch(it.port), Stopwatch(floor_port)
            ask = {"character": "Laura"}
            watch.post(path, ask)
            redis.Redis.from_url(it.redis_url).set(bare.KEY, body := watch.body)
            pairs = [(watch.post(path, ask), floor.post("/", ask)) for _ in range(ROUNDS)]
            plain, base = (list(column) for column in zip(*pairs, strict=True))
            searches = [watch.post(path, {**ask, "query": queries.pop()}) for _ in range(300)]
            yield f"{size:,} events (a reply of {len(body):,} bytes)"
            for name, times in (("bare route", base), ("no query", plain), ("new query", searches)):
                yield (
                    f"  {name:<12}median {median(times) * 1000:5.2f} ms  "
                    f"p99 {quantiles(times, n=100)[-1] * 1000:5.2f} ms  "
                    f"{median(times) / median(base):4.1f} x bare"
                )


def lines_of(talk: list[NewEvent], count: int) -> list[NewEvent]:
    return [talk[n % (len(talk) - HELD_OUT)] for n in range(count)]


def new_queries(talk: list[NewEvent]) -> list[str]:
    """From the last episode, which no story holds."""
    queries = sorted({e.text for e in talk[-HELD_OUT:] if 25 < len(e.text) < 120})
    return random.Random(0).sample(queries, 900)


def live_in(it: Rig, story: str, events: list[NewEvent]) -> None:
    """Give a character some twenty turns of memory, and wait until all is indexed."""
    it.client.set_persona(story, "Laura", "A ranger who haggles over every coin.")
    it.extend(story, events[:-100])
    for start in range(len(events) - 100, len(events), 5):
        it.extend(story, events[start : start + 5])
        it.client.recall(story, "Laura", "What now?", wait=WAIT)
    until_quiet(it)


def until_quiet(it: Rig) -> None:
    quiet = 0
    while quiet < 3:  # A shard that is being optimized has a copy beside it.
        time.sleep(1)
        quiet = 0 if any(it.data_dir.glob("index/*/*.copy")) else quiet + 1


@contextmanager
def _floor(it: Rig) -> Iterator[int]:
    with listen(0) as probe:
        port = probe.getsockname()[1]

    def is_up() -> bool:
        try:
            return bool(Stopwatch(port))
        except ConnectionError:
            return False

    command = [sys.executable, "-m", bare.__name__, it.redis_url, str(port)]
    with child("The bare route", command) as server:
        server.wait_until(is_up)
        yield port
