"""Many workers, and a long time."""

import random
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import psutil

from benchmarks.data import table_talk
from benchmarks.fleet import fleet
from benchmarks.rig import UNLIMITED
from benchmarks.scripted import Call, scripted_model
from benchmarks.stand_in import StandIn

CALL_SECONDS, WARM_UP, MEASURED = 0.5, 8, 30
SOAK_MINUTES, STORIES, TURNS, TURNS_A_SECOND = 30, 20, 30, 4
PERSONA = "A ranger who haggles over every coin."


def scaling(data: Path) -> Iterator[str]:
    talk, stand_in, rates = table_talk(data), StandIn(), []

    def slowly(call: Call) -> object:
        time.sleep(CALL_SECONDS)
        return stand_in(call)

    for workers in (1, 4):
        with scripted_model(slowly) as model, fleet(1, workers, base_url=model.url) as it:
            [client], stories = it.clients, [f"s{n}" for n in range(120 * workers)]
            it.raw.config_set("appendfsync", "everysec")
            for n, story in enumerate(stories):
                client.set_persona(story, "Laura", PERSONA)
                client.append(story, talk[5 * n : 5 * n + 5])
            for story in stories:
                client.recall(story, "Laura")
            time.sleep(WARM_UP)
            before = int(it.raw.hget("storymark:totals", "passes"))
            time.sleep(MEASURED)
            rates.append((int(it.raw.hget("storymark:totals", "passes")) - before) / MEASURED)
            assert client.health().ready, "the work ran out"
        ratio = rates[-1] / rates[0]
        yield f"{workers} x 4 at once  {rates[-1]:.2f} passes a second  {ratio:.2f} x"


def soak(data: Path) -> Iterator[str]:
    """A story that has had its turns is deleted, so that the index holds the same amount."""
    talk, chance = table_talk(data), random.Random(0)
    with (
        scripted_model(StandIn()) as model,
        fleet(1, 1, base_url=model.url, **UNLIMITED) as it,
    ):
        [client], started, turn = it.clients, time.monotonic(), 0
        members = [*it.apis, *it.workers, it.redis]
        yield "minute   turns" + "".join(f"{member.name:>12}" for member in members)
        for minute in range(5, SOAK_MINUTES + 1, 5):
            samples = []
            while (elapsed := time.monotonic() - started) < minute * 60:
                time.sleep(max(0, turn / TURNS_A_SECOND - elapsed))
                slot, age = turn % STORIES, turn // STORIES + turn % STORIES * TURNS // STORIES
                story, at = f"s{slot}-{age // TURNS}", chance.randrange(len(talk) - 5)
                client.set_persona(story, "Laura", PERSONA)
                ids = client.append(story, talk[at : at + 5]).ids
                client.recall(story, "Laura", talk[at + 5].text)
                if turn % 7 == 0:
                    client.retract(story, ids[-1])
                if (age + 1) % TURNS == 0:
                    client.delete(story)
                model.calls.clear()
                samples.append([_own_megabytes(member.process) for member in members])
                turn += 1
            sizes = (f"{median(column):>9.1f} MB" for column in zip(*samples, strict=True))
            yield f"{minute:>6}{turn:>8,}{''.join(sizes)}"


def _own_megabytes(process: psutil.Process) -> float:
    """Resident, less the files that it has mapped, which is where the index is."""
    memory = process.memory_info()
    return float(memory.rss - getattr(memory, "shared", 0)) / 2**20
