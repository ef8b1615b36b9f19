"""What every benchmark runs on: a fresh `storymark serve`, without caps or a pass interval."""

import json
import socket
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httptools

from benchmarks.scripted import Script, ScriptedModel, scripted_model
from storymark import Client
from storymark.launcher.background import background
from storymark.launcher.redis_server import embedded_redis
from storymark_backends.settings import Settings
from storymark_schemas.events import MOST_EVENTS, NewEvent

WAIT = 3600
UNLIMITED: dict[str, Any] = {
    "tokens_per_day": 10**13,
    "story_tokens_per_day": 10**13,
    "pass_interval": 0,
}


@dataclass
class Rig:
    client: Client
    port: int
    redis_url: str
    data_dir: Path
    model: ScriptedModel

    def extend(self, story: str, events: Sequence[NewEvent], batch: int = MOST_EVENTS) -> None:
        for start in range(0, len(events), batch):
            self.client.append(story, events[start : start + batch])

    def remembered(self, story: str, character: str) -> tuple[int, int]:
        """How many facts and insights are live."""
        facts, insights, after = 0, 0, None
        while True:
            page = self.client.memory(story, character, after=after, limit=1000)
            facts, insights = facts + len(page.facts), insights + len(page.insights)
            if not (after := page.next):
                return facts, insights


@contextmanager
def rig(script: Script | None = None) -> Iterator[Rig]:
    """Without a script, no model is configured."""
    with ExitStack() as stack:
        model = stack.enter_context(scripted_model(script or (lambda _: None)))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        settings = Settings.model_construct(
            data_dir=folder,
            model="stand-in" if script else None,
            base_url=model.url,
            **UNLIMITED,
        )
        redis_url = stack.enter_context(embedded_redis(settings))
        url = stack.enter_context(background(settings)).url
        yield Rig(
            stack.enter_context(Client(url)), int(url.rpartition(":")[2]), redis_url, folder, model
        )


class Stopwatch:
    """Times requests on a bare socket: an HTTP library would add more than the server takes."""

    def __init__(self, port: int) -> None:
        started = time.perf_counter()
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._connecting = time.perf_counter() - started
        self._parser = httptools.HttpResponseParser(self)
        self._complete = False
        self._started = self._first = 0.0
        self.body = b""

    def first_part(self, path: str, body: object) -> float:
        """Seconds from connecting until the body begins. All of it is read."""
        self.post(path, body)
        self._socket.close()
        return self._connecting + self._first - self._started

    def post(self, path: str, body: object) -> float:
        content = json.dumps(body).encode()
        head = (
            f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(content)}\r\n\r\n"
        )
        self._complete, self.body = False, b""
        self._started = time.perf_counter()
        self._socket.sendall(head.encode() + content)
        while not self._complete:
            data = self._socket.recv(2**20)
            if not data:  # Which is how the scripted model ends a stream.
                break
            self._parser.feed_data(data)
        seconds = time.perf_counter() - self._started
        assert self._parser.get_status_code() == 200, self.body
        return seconds

    def on_body(self, body: bytes) -> None:
        self._first = self._first if self.body else time.perf_counter()
        self.body += body

    def on_message_complete(self) -> None:
        self._complete = True
