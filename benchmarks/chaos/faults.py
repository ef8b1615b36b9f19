"""What goes wrong: in the model, and to the processes."""

import random
import re
import shutil
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from benchmarks.fleet import Fleet, patiently
from benchmarks.scripted import Call, Raw

MARKER = re.compile(r"zq\w+")
SECONDS_BETWEEN = 4

_FAILURES: dict[str, tuple[object, int]] = {
    "error": (Raw(500, {"error": {"message": "Oops."}}), 40),
    "error in a 200": (Raw(200, {"error": {"code": 502, "message": "Upstream."}}), 10),
    "rubbish": ("As an assistant, I would love to.", 30),
    "empty": ("", 19),
    "rate limit": (Raw(429, {}, {"Retry-After": "0.5"}), 1),
}


@dataclass(frozen=True)
class Span:
    """Some seconds in the life of one worker, or of all."""

    what: str
    worker: str | None
    start: float
    end: float


@dataclass
class FlakyModel:
    """It fails one call in five, and otherwise repeats the markers that it is shown."""

    chance: random.Random
    failed: int = 0
    answered: list[tuple[Call, Span]] = field(default_factory=list)
    mixed: list[str] = field(default_factory=list)

    def __call__(self, call: Call) -> object:
        started, shown = time.monotonic(), MARKER.findall(call.task)
        if len({marker.partition("x")[0] for marker in shown}) > 1 or "secret" in call.task:
            self.mixed.append(call.task)
        time.sleep(self.chance.uniform(0.02, 0.2))
        if self.chance.random() < 0.2:
            self.failed += 1
            return self.chance.choices(*zip(*_FAILURES.values(), strict=True))[0]
        self.answered.append((call, Span(call.job, call.body["model"], started, time.monotonic())))
        lines = list(call.lines.items())
        match call.job:
            case "Proposal":
                new = {"question": "What does the lantern show?", "type": "state", "from": None}
                return {"reuse": list(call.listed), "new": [new]}
            case "Answers":
                answer = {"answer": lines[-1][1], "lines": [lines[-1][0]]}
                return {"answers": [answer] * len(call.questions)}
            case "Facts":
                return {"facts": [{"text": text, "lines": [n]} for n, text in lines[::8]]}
            case "Insights":
                number, text = lines[-1]
                return {"insights": [{"facts": [number], "text": f"Odd: {text}", "replaces": None}]}
        return {"greeting": "hello"}


class Faults:
    def __init__(self, it: Fleet, chance: random.Random) -> None:
        self._it, self._chance = it, chance
        self.done: list[Span] = []

    def inflict_until(self, enough: threading.Event) -> None:
        """Each kind once, in any order, and then again."""
        kinds: list[Callable[[], str | None]] = [
            self.kill_a_worker,
            self.kill_a_worker,
            self.kill_an_api,
            self.kill_redis,
            self.freeze_a_worker,
            self.flush_the_queue,
            self.delete_the_index,
        ]
        while not (self.done and enough.is_set()):
            for kind in self._chance.sample(kinds, len(kinds)):
                time.sleep(SECONDS_BETWEEN)
                started = time.monotonic()
                self.done.append(Span(kind.__name__, kind(), started, time.monotonic()))

    # Each returns the name of the one worker whose calls it can spoil, or None for all of them.

    def kill_a_worker(self) -> str:
        worker = self._chance.choice(self._it.workers)
        worker.kill()
        worker.start()
        return worker.name

    def kill_an_api(self) -> str:
        api = self._chance.choice(self._it.apis)
        api.kill()
        api.start()
        return "none"

    def kill_redis(self) -> None:
        self._up()  # A process that starts without Redis ends, for its supervisor to try again.
        self._it.redis.kill()
        self._it.redis.start()
        self._it.wait_for_redis()

    def freeze_a_worker(self) -> str:
        worker = self._chance.choice(self._it.workers)
        worker.process.suspend()
        time.sleep(self._it.settings.lease_seconds + 2)
        worker.process.resume()
        return worker.name

    def flush_the_queue(self) -> str:
        self._it.raw.delete("storymark:celery:celery", *self._it.raw.keys("storymark:celery:*"))
        return "none"

    def delete_the_index(self) -> str:
        self._up()
        shutil.rmtree(self._it.folder / "index", ignore_errors=True)
        return "none"

    def _up(self) -> None:
        for client in self._it.clients:
            patiently(client.health)
        for worker in self._it.workers:
            log = worker.child.log
            worker.child.wait_until(lambda log=log: "worker ready" in log.read_text())  # type: ignore[misc]
