"""Stories that change: forks, rerolls, edits and erasures."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.data import storyline, table_talk
from benchmarks.rig import WAIT, Rig, Stopwatch, rig
from benchmarks.slow_log import longest_script
from benchmarks.speed import BATCH, lines_of, new_queries, until_quiet
from benchmarks.stand_in import StandIn
from storymark_schemas.events import NewEvent

NESTED, REROLLS = 200, 10_000
PERSONA = "A ranger who haggles over every coin."
ASK = {"character": "Laura"}


def forks(data: Path) -> Iterator[str]:
    talk = table_talk(data)
    with rig() as it, tempfile.TemporaryDirectory() as folder, longest_script(it) as longest:
        sizes, watch, client = (100, 100_000), Stopwatch(it.port), it.client
        for size in sizes:
            it.extend(f"s{size}", lines_of(talk, size), BATCH)
        times: dict[int, list[float]] = {size: [] for size in sizes}
        for n in range(300):
            for size in sizes:
                into = {"into": f"s{size}-{n}", "at": size - n % 50}
                times[size].append(watch.post(f"/v1/stories/s{size}/fork", into))
        for size in sizes:
            ratio = median(times[size]) / median(times[100])
            yield f"fork of {size:>7,} events  {_ms(median(times[size]))}  {ratio:.2f} x"

        def wiped(action: Callable[[], object]) -> str:
            reply = _timed(action)
            return f"{_ms(reply)}, wiped {_timed(lambda: _until_wiped(it)):.1f} s later"

        file, first = Path(folder, "export"), client.events("s100000", limit=1)[0].id
        yield f"export, 100,000 events   {_ms(_timed(lambda: client.export('s100000', file)))}"
        yield f"its import               {_ms(_timed(lambda: client.restore('moved', file)))}"
        edited = _timed(lambda: client.edit("s100000", first, text="x"))
        yield f"edit                     {_ms(edited)}"
        yield f"erase, under 300 forks   {wiped(lambda: client.erase('s100000', first))}"
        theirs = sum(event.actor == "Orion" for event in lines_of(talk, 100_000))
        yield f"erase an actor's {theirs:,}   {wiped(lambda: client.erase_actor('moved', 'Orion'))}"
        yield f"delete, 100,000 events   {wiped(lambda: client.delete('moved'))}"
        yield longest()


def history(data: Path) -> Iterator[str]:
    """Three stories with the same live events and the same turns of memory."""
    talk = table_talk(data)
    lines, queries = lines_of(talk, 2000), new_queries(talk)
    turns = [lines[n : n + 5] for n in range(1000, 2000, 1000 // NESTED)]
    with rig(StandIn()) as it, longest_script(it) as longest:
        client, firsts = it.client, []

        def take(story: str, turn: list[NewEvent]) -> None:
            client.append(story, turn)
            client.recall(story, "Laura", "What now?", wait=WAIT)

        for story in ("plain", "fork 0", "rerolled"):
            client.set_persona(story, "Laura", PERSONA)
            it.extend(story, lines[:1000], BATCH)
        for n, turn in enumerate(turns):
            take("plain", turn)
            take("rerolled", turn)
            take(f"fork {n}", turn)
            client.fork(f"fork {n}", f"fork {n + 1}")
            firsts.append(Stopwatch(it.port).post(f"/v1/stories/fork%20{n + 1}/recall", ASK))
        for n, reply in enumerate(lines_of(talk, REROLLS)):
            [id] = client.append("rerolled", [reply]).ids
            if n % 50 == 0:  # Memory is made of some of them, and dies with them.
                client.recall("rerolled", "Laura", wait=WAIT)
            client.retract("rerolled", id)
        stories = {"plain": "plain", f"{NESTED} forks deep": f"fork {NESTED}"}
        stories[f"{REROLLS:,} rerolls"] = "rerolled"
        for story in stories.values():
            client.recall(story, "Laura", "What now?", wait=WAIT)
        until_quiet(it)

        paths = {name: f"/v1/stories/{s.replace(' ', '%20')}/recall" for name, s in stories.items()}
        watch = Stopwatch(it.port)
        heads = {name: client.status(story).position for name, story in stories.items()}
        asks: dict[str, Callable[[str, int], dict[str, Any]]] = {
            "no query": lambda name, n: ASK,
            "new query": lambda name, n: {**ASK, "query": queries[n]},
            "as_of": lambda name, n: {**ASK, "as_of": heads[name] * (n + 1) // 301},
        }
        for label, ask in asks.items():
            rounds = [{k: watch.post(p, ask(k, n)) for k, p in paths.items()} for n in range(300)]
            medians = {name: median(times[name] for times in rounds) for name in paths}
            for name, seconds in medians.items():
                yield f"{label:<10}{name:<16}{_ms(seconds)}  {seconds / medians['plain']:.2f} x"
        near, far = median(firsts[:10]), median(firsts[-10:])
        yield f"a fork's first recall: {_ms(near)} near the root, {_ms(far)} at {NESTED} deep"
        yield longest()


def edit(data: Path) -> Iterator[str]:
    with rig(StandIn(bookmarks=False)) as it, longest_script(it) as longest:
        client, live = it.client, partial(it.remembered, character="Laura")
        for story, events in (("CRD3", table_talk(data)), ("atla", storyline(data, "atla"))):
            client.set_persona(story, "Laura", PERSONA)
            it.extend(story, events[:5000], BATCH)
            client.sync(story, "Laura")
            client.recall(story, "Laura", wait=WAIT)
            before = live(story)
            client.edit(story, client.events(story, limit=10)[-1].id, text="An edited line.")
            for kind, was, left in zip(("facts", "insights"), before, live(story), strict=True):
                yield f"{story} {kind:<10}{left:,} of {was:,}  {left / was:.1%}"
        yield f"listing {sum(live(story)):,} memories {_ms(_timed(lambda: live(story)))}"
        yield longest()


def _until_wiped(it: Rig) -> None:
    while it.client.health().wiping:
        time.sleep(0.01)


def _timed(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:,.2f} ms"
