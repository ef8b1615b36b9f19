"""Child processes that end with their parent, even if it is killed."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from storymark_schemas.errors import Unavailable

STOP_SECONDS = 30

# The shell becomes the command, and leaves behind a watcher on a pipe that only the parent holds.
# When that closes, the watcher asks the command to end, and in time kills what is left.
_TETHER = f"""
{{ (
    trap '' TERM; read _ <&9; kill 0
    n={STOP_SECONDS * 10}; while kill -0 $$ && [ $((n -= 1)) -gt 0 ]; do sleep 0.1; done
    kill -KILL 0
) >/dev/null 2>&1 & }} 9<&0
exec "$@" </dev/null
"""


@dataclass(frozen=True)
class Child:
    name: str
    process: subprocess.Popen[bytes]
    log: Path | None

    def wait_until(self, ready: Callable[[], object]) -> None:
        while not ready():
            self.check()
            time.sleep(0.02)

    def check(self) -> None:
        if (status := self.process.poll()) is not None:
            lines = self.log.read_text(errors="replace").strip().splitlines() if self.log else []
            raise Unavailable("\n".join([f"{self.name} ended with status {status}.", *lines[-4:]]))


@contextmanager
def child(
    name: str,
    command: Sequence[str | Path],
    environment: Mapping[str, str] | None = None,
    log: Path | None = None,
    keep: Sequence[int] = (),
) -> Iterator[Child]:
    """With `log`, what it prints goes there. It inherits the file descriptors in `keep`."""
    output = log.open("wb") if log else None
    process = subprocess.Popen(
        ["/bin/sh", "-c", _TETHER, "sh", *command],
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=output,
        pass_fds=keep,
        env={**os.environ, **(environment or {})},
        # Ctrl-C then reaches only the parent, which ends its children in order.
        start_new_session=True,
    )
    try:
        yield Child(name, process, log)
    finally:
        assert process.stdin
        process.stdin.close()
        process.wait()
        if output:
            output.close()
