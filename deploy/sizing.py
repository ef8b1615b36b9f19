"""Bytes for each event, in Redis and in the embedded index: `python -m deploy.sizing DATA`."""

import sys
import time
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


def main(data: Path) -> None:
    events = table_talk(data)[:EVENTS]
    print(f"Text: {sum(len(event.text.encode()) for event in events) / EVENTS:.0f} bytes an event")
    with rig() as it:
        empty = _sizes(it)
        print("Empty:", ", ".join(f"{name} {size / 1e6:.0f} MB" for name, size in empty.items()))
        it.extend("first", events)
        _report("The log", empty, _sizes(it))
        first = _embedded(it, "first")
        _report("With vectors", empty, first)
        it.extend("second", events)  # The first story has paid what is fixed.
        _report("A second story, with vectors", first, _embedded(it, "second"))
    _with_memory(events)


def _with_memory(events: list[NewEvent]) -> None:
    with rig(StandIn(bookmarks=False)) as it:
        empty = _sizes(it)
        it.client.set_persona("all", "Laura", PERSONA)
        it.extend("all", events)
        it.client.sync("all", "Laura")
        _report("With one character's memory", empty, _embedded(it, "all"))
        assert it.client.status("all").views[0].covered == EVENTS
        facts, insights, after = 0, 0, None
        while True:
            page = it.client.memory("all", "Laura", after=after)
            facts, insights = facts + len(page.facts), insights + len(page.insights)
            if not (after := page.next):
                break
        print(f"  {facts:,} facts, {insights:,} insights")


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


def _report(stage: str, before: Sizes, after: Sizes) -> None:
    grown = (f"{name} {(after[name] - before[name]) / EVENTS:,.0f}" for name in after)
    print(f"{stage}, bytes an event: {', '.join(grown)}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
