"""How long any script holds Redis, by its own slow log."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import redis

from benchmarks.rig import Rig
from storymark_backends.store.connection import script_names


@contextmanager
def longest_script(it: Rig) -> Iterator[Callable[[], str]]:
    connection: Any = redis.Redis.from_url(it.redis_url)
    connection.config_set("slowlog-log-slower-than", 1000, "slowlog-max-len", 10**6)

    def longest() -> str:
        runs = [(e["duration"] / 1000, e["command"].split()) for e in connection.slowlog_get(-1)]
        scripts = [(ms, script_names()[w[1].decode()]) for ms, w in runs if w[0] == b"EVALSHA"]
        most, name = max(scripts, default=(1, "none over 1 ms"))
        total = connection.info("commandstats")["cmdstat_evalsha"]["calls"]
        over = sum(ms > 5 for ms, _ in scripts)
        return f"longest of {total:,} scripts {most:.2f} ms ({name}); {over} over 5 ms"

    # The slow log counts time off the CPU too, and another process takes 4 ms a turn.
    thread, policy = connection.info("server")["process_id"], os.SCHED_FIFO | os.SCHED_RESET_ON_FORK
    try:
        os.sched_setscheduler(thread, policy, os.sched_param(1))
    except PermissionError:
        print("  (Not as root: scripts' times include the turns of other processes.)")
    yield longest
