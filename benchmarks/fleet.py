"""Several APIs and workers on one Redis, each of which can be killed and started again."""

import socket
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import psutil
import redis

from storymark import Client, Unavailable
from storymark.launcher.background import STORYMARK
from storymark.launcher.children import child
from storymark.launcher.redis_server import answers, program
from storymark_backends.settings import Settings


class Member:
    def __init__(self, log: Path, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self.name, self._log = log.stem, log
        self._command, self._environment = command, environment
        self._stack, self._starts = ExitStack(), 0

    def start(self) -> None:
        self._starts += 1
        log = self._log.with_suffix(f".{self._starts}.log")
        self.child = self._stack.enter_context(
            child(self.name, self._command, self._environment, log)
        )
        self.process = psutil.Process(self.child.process.pid)

    def kill(self) -> None:
        self.child.process.kill()
        self.stop()

    def stop(self) -> None:
        self._stack.close()


class Fleet:
    def __init__(self, folder: Path, stack: ExitStack, settings: Mapping[str, Any]) -> None:
        self.folder, self._stack = folder, stack
        self.redis_url = f"unix://{folder}/redis.sock"
        self.settings = Settings.model_construct(
            data_dir=folder, redis_url=self.redis_url, **settings
        )
        self.apis: list[Member] = []
        self.clients: list[Client] = []
        self.workers: list[Member] = []
        options = f"--port 0 --unixsocket {folder}/redis.sock --dir {folder} --appendonly yes"
        command = [program(self.settings.cache_dir), *options.split()]
        self.redis = self._add("redis", [*command, "--appendfsync", "always", "--save", ""], {})
        self.wait_for_redis()
        self.raw: Any = stack.enter_context(redis.Redis.from_url(self.redis_url))

    def wait_for_redis(self) -> None:
        self.redis.child.wait_until(lambda: answers(self.redis_url))

    def add_api(self) -> Client:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        command = [*STORYMARK, "api", "--port", str(port)]
        self.apis.append(self._add(f"api{len(self.apis)}", command, self.settings.environment()))
        self.clients.append(self._stack.enter_context(Client(f"127.0.0.1:{port}")))
        return self.clients[-1]

    def add_worker(self) -> Member:
        """It calls the model by its own name, so that a script can tell who is calling."""
        name = f"worker{len(self.workers)}"
        environment = {**self.settings.environment(), "STORYMARK_MODEL": name}
        self.workers.append(self._add(name, [*STORYMARK, "worker"], environment))
        return self.workers[-1]

    def wait_until_up(self) -> None:
        for client in self.clients:
            while patiently(client.health).workers < len(self.workers):
                time.sleep(0.05)

    def _add(self, name: str, command: Sequence[str], environment: Mapping[str, str]) -> Member:
        member = Member(self.folder / f"{name}.log", command, environment)
        self._stack.callback(member.stop)
        member.start()
        return member


@contextmanager
def fleet(apis: int, workers: int, **settings: Any) -> Iterator[Fleet]:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        it = Fleet(Path(folder), stack, settings)
        for _ in range(apis):
            it.add_api()
        for _ in range(workers):
            it.add_worker()
        it.wait_until_up()
        yield it


def patiently[T](call: Callable[[], T], seconds: float = 120) -> T:
    """Call again for as long as the API or its Redis is away."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return call()
        except Unavailable:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)
