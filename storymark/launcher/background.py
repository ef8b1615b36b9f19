"""A whole server as a child process, for programs that call it: the demo, tests and benchmarks."""

import re
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from storymark.launcher.children import Child, child
from storymark_backends.settings import Settings

STORYMARK = [sys.executable, "-m", "storymark"]


@dataclass(frozen=True)
class Server:
    url: str
    child: Child


@contextmanager
def background(settings: Settings, command: str = "serve") -> Iterator[Server]:
    """Run `storymark serve` or `storymark api` on a free port, logging into the data folder."""
    settings.data_dir.mkdir(0o700, parents=True, exist_ok=True)
    log = settings.data_dir / f"{command}-{secrets.token_hex(2)}.log"

    def address() -> str:
        found = re.search(r"listening on (\S+) ", log.read_text(errors="replace"))
        return found[1] if found else ""

    words = [*STORYMARK, command, "--port", "0"]
    with child("The server", words, settings.environment(), log) as server:
        server.wait_until(address)
        yield Server(address(), server)
