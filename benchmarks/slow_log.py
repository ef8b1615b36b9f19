"""How long any script holds Redis, by its own slow log."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import redis

from benchmarks.rig import Rig
from storymark_backends.store.connection import script_names

# Redis forks to rewrite its file, and each page that it writes to next is first copied.
REWRITE = re.compile(r"M (.*)\.\d+ \* Background append only file rewriting started")
COPYING_SECONDS = 2


@contextmanager
def longest_script(it: Rig) -> Iterator[Callable[[], str]]:
    connection: Any = redis.Redis.from_url(it.redis_url)
    connection.config_set("slowlog-log-slower-than", 1000, "slowlog-max-len", 10**6)

    def longest() -> str:
        log = (it.data_dir / "redis" / "redis.log").read_text()
        forks = [time.mktime(time.strptime(at, "%d %b %Y %X")) for at in REWRITE.findall(log)]
        scripts: list[list[tuple[float, str]]] = [[], []]
        for entry in connection.slowlog_get(-1):
            if (words := entry["command"].split())[0] == b"EVALSHA":
                copying = any(0 <= entry["start_time"] - at <= COPYING_SECONDS for at in forks)
                name = script_names()[words[1].decode()]
                scripts[copying].append((entry["duration"] / 1000, name))
        total = connection.info("commandstats")["cmdstat_evalsha"]["calls"]
        usual, rewriting = map(_summary, scripts)
        return f"of {total:,} scripts, {usual}; just after {len(forks)} rewrites began, {rewriting}"

    # The slow log counts time off the CPU too, and another process takes 4 ms a turn.
    thread, policy = connection.info("server")["process_id"], os.SCHED_FIFO | os.SCHED_RESET_ON_FORK
    try:
        os.sched_setscheduler(thread, policy, os.sched_param(1))
    except PermissionError:
        print("  (Not as root: scripts' times include the turns of other processes.)")
    yield longest


def _summary(scripts: list[tuple[float, str]]) -> str:
    most, name = max(scripts, default=(1, "none slower"))
    return f"{sum(ms > 5 for ms, _ in scripts)} over 5 ms, longest {most:.1f} ms ({name})"
