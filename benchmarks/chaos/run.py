"""The run: write, wait, retry once, and check."""

import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import redis

from benchmarks.chaos import checks
from benchmarks.chaos.faults import Faults, FlakyModel
from benchmarks.fleet import Fleet, fleet, patiently
from benchmarks.scripted import scripted_model
from storymark import Client, Unavailable
from storymark_schemas.events import InboxEvent, NewEvent

WRITERS, BATCH = 4, 10
EVENTS_A_SECOND = 200
SHORTEST_SECONDS = 40
LONGEST_WAIT = 1200


def chaos(stories: int, events: int, seed: int) -> list[str]:
    """Prints what happened, and returns what is wrong."""
    chance, started = random.Random(seed), time.monotonic()
    sent = {f"s{s}": [_event(s, n) for n in range(events // stories)] for s in range(stories)}
    names, flaky = list(sent), FlakyModel(chance)
    synced, by_inbox = set(names[::2]), set(names[::5])
    pause = max(events / EVENTS_A_SECOND, SHORTEST_SECONDS) * WRITERS * BATCH / events

    def write(it: Fleet, mine: Sequence[str]) -> None:
        for name in mine:
            _through_any(
                it, partial(Client.set_persona, story=name, character="Mira", persona="Sly.")
            )
        for start in range(0, events // stories, BATCH):
            for name in mine:
                batch = sent[name][start : start + BATCH]
                if name in by_inbox:
                    _to_inbox(it, name, batch)
                else:
                    _through_any(it, partial(Client.append, story=name, events=batch))
                query = chance.choice([None, "What is in the lantern?"])
                _through_any(it, partial(Client.recall, story=name, character="Mira", query=query))
                time.sleep(pause)
        while patiently(it.clients[0].health).inbox:
            time.sleep(0.1)
        for name in mine:
            _through_any(it, partial(Client.recall, story=name, character="Mira"))
            if name in synced:
                _through_any(it, partial(Client.sync, story=name, character="Mira"))

    with (
        scripted_model(flaky) as model,
        fleet(2, 3, base_url=model.url, lease_seconds=8) as it,
        ThreadPoolExecutor(WRITERS + 1) as threads,
    ):
        faults, written = Faults(it, chance), threading.Event()
        inflicting = threads.submit(faults.inflict_until, written)
        try:
            list(threads.map(partial(write, it), (names[n::WRITERS] for n in range(WRITERS))))
        finally:
            written.set()
        inflicting.result()

        client = it.clients[0]
        _until_idle(client)
        retried = client.retry()
        _until_idle(client)
        wrong = [f"A prompt mixed stories or views: {task}" for task in flaky.mixed]
        for n, name in enumerate(names):
            asked = it.clients[n % 2]
            wrong += checks.story(asked, name, sent[name], name in synced, it.folder / "export")
        for member in [*it.apis, *it.workers]:
            member.child.check()
        logs = "".join(log.read_text() for log in it.folder.glob("*.log"))
        wrong += ["A log holds story text."] * ("zq" in logs)
        health = client.health()
        wrong += [f"Some inbox entries were refused: {health}"] * bool(health.dead_letters)

    repeats = checks.repeats(flaky.answered)
    wrong += [
        f"Repeated without cause: {c}" for c in repeats if not checks.in_flight(c, faults.done)
    ]
    for what, times in sorted(Counter(fault.what for fault in faults.done).items()):
        print(f"{what.replace('_', ' '):<20}{times} times")
    print(f"{events:,} events in {stories} stories, in {time.monotonic() - started:.0f} s")
    print(
        f"{len(flaky.answered):,} calls answered, {len(repeats)} repeated; {flaky.failed:,} failed"
    )
    print(f"{retried} steps were set aside, and queued again by one retry")
    return wrong


def _event(story: int, number: int) -> NewEvent:
    if number % 10 == 3:
        return NewEvent(id=str(number), text=f"A secret: zq{story}x{number}.", witnesses=["Tom"])
    return NewEvent(id=str(number), text=f"The lantern shows zq{story}x{number}.")


def _through_any(it: Fleet, call: Callable[[Client], Any]) -> None:
    """As behind a load balancer, until it is acknowledged."""
    patiently(lambda: call(random.choice(it.clients)))


def _to_inbox(it: Fleet, story: str, batch: Sequence[NewEvent]) -> None:
    def add() -> None:
        pipeline = it.raw.pipeline()
        for event in batch:
            entry = InboxEvent(story=story, **dict(event)).model_dump_json()
            pipeline.xadd("storymark:inbox", {"event": entry})
        with suppress(redis.RedisError):
            pipeline.execute()
            return
        raise Unavailable("Redis is away.")

    patiently(add)


def _until_idle(client: Client) -> None:
    deadline = time.monotonic() + LONGEST_WAIT
    while (health := patiently(client.health)).due or health.embedding:
        assert time.monotonic() < deadline, f"work is still due: {health}"
        time.sleep(0.2)
