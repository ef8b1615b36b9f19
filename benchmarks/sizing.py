"""Bytes for each event, in Redis and in the embedded index."""

import time
from collections.abc import Iterator
from pathlib import Path

import psutil
import redis

from benchmarks.cost import PERSONA
from benchmarks.data import table_talk
from benchmarks.rig import WAIT, Rig, rig
from benchmarks.stand_in import StandIn
from storymark_schemas.events import NewEvent

EVENTS = 10_000

Sizes = dict[str, int]


def sizing(data: Path) -> Iterator[str]:
    events = table_talk(data)[:EVENTS]
    yield f"Text: {sum(len(event.text.encode()) for event in events) / EVENTS:.0f} bytes an event"
    with rig() as it:
        empty = _sizes(it)
        yield "Empty: " + ", ".join(f"{name} {size / 1e6:.0f} MB" for name, size in empty.items())
        it.extend("first", events)
        yield _report("The log", empty, _sizes(it))
        first = _embedded(it, "first")
        yield _report("With vectors", empty, first)
        it.extend("second", events)  # The first story has paid what is fixed.
        yield _report("A second story, with vectors", first, _embedded(it, "second"))
    yield from _with_memory(events)


def _with_memory(events: list[NewEvent]) -> Iterator[str]:
    with rig(StandIn(bookmarks=False)) as it:
        empty = _sizes(it)
        it.client.set_persona("all", "Laura", PERSONA)
        it.extend("all", events)
        it.client.sync("all", "Laura")
        yield _report("With one character's memory", empty, _embedded(it, "all"))
        assert it.client.status("all").views[0].covered == EVENTS
        yield "  {:,} facts, {:,} insights".format(*it.remembered("all", "Laura"))


def _embedded(it: Rig, story: str) -> Sizes:
    """Once the story has its vectors, and the API's shard holds them in its search graph."""
    while it.client.recall(story, "Laura", "door", wait=WAIT).pending or (
        it.client.status(story).unembedded
    ):
        pass
    time.sleep(2)
    while any((it.data_dir / "index" / "api").glob("*.copy")):
        time.sleep(2)
    it.client.recall(story, "Laura", "door", wait=WAIT)
    return _sizes(it)


def _sizes(it: Rig) -> Sizes:
    with redis.Redis.from_url(it.redis_url) as store:
        keys = sum(store.memory_usage(key, samples=0) or 0 for key in store.scan_iter())
        store.save()
    [api] = [child for child in psutil.Process().children() if "serve" in child.cmdline()]
    shard = (it.data_dir / "index" / "api").rglob("*")
    return {
        "Redis": keys,
        "snapshot": (it.data_dir / "redis" / "dump.rdb").stat().st_size,
        "shard on disk": sum(file.stat().st_blocks * 512 for file in shard),
        "API resident": api.memory_info().rss,
    }


def _report(stage: str, before: Sizes, after: Sizes) -> str:
    grown = (f"{name} {(after[name] - before[name]) / EVENTS:,.0f}" for name in after)
    return f"{stage}, bytes an event: {', '.join(grown)}"
