"""The ways to run Storymark: the API, a worker, or both."""

import asyncio
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from storymark.launcher.background import STORYMARK
from storymark.launcher.children import Child, child
from storymark.launcher.local_model import fetch, local_model
from storymark.launcher.redis_server import embedded_redis
from storymark_backends.backends import Backends
from storymark_backends.logs import configure_logs
from storymark_backends.settings import LOCAL, Settings
from storymark_backends.store.connection import Connection
from storymark_schemas.errors import InvalidInput


def serve(
    settings: Settings, port: int, on_ready: Callable[[str, Settings], None], *, with_worker: bool
) -> None:
    """Serve the API until SIGTERM or SIGINT."""
    with listen(port) as listener, _running(settings) as settings, ExitStack() as stack:
        started, worker = time.monotonic(), None
        if with_worker:
            if settings.model == LOCAL:
                fetch(settings)  # Here, where its progress and its errors are seen.
            command = [*STORYMARK, "worker"]
            worker = stack.enter_context(child("The worker", command, settings.environment()))

        async def prepare(backends: Backends) -> None:
            work = backends.store.work
            while worker and not await work.announced_within(time.monotonic() - started):
                worker.check()
                await asyncio.sleep(0.02)
            on_ready(f"http://127.0.0.1:{listener.getsockname()[1]}", settings)

        from storymark_api.app import run_api  # Late, so that the worker starts meanwhile.

        with _ending_with(worker):
            run_api(settings, listener, prepare)


def work(settings: Settings) -> None:
    """Work until SIGTERM or SIGINT."""
    with _running(settings) as settings, ExitStack() as stack:
        server = None
        if settings.model == LOCAL:
            settings, server = stack.enter_context(local_model(settings))
        from storymark_workers.app import run_worker

        with _ending_with(server):
            run_worker(settings)


def listen(port: int) -> socket.socket:
    # Named as TCP, since asyncio turns Nagle's algorithm off only for sockets that are.
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind(("127.0.0.1", port))
        listener.listen()
    except OSError as error:
        listener.close()
        raise InvalidInput(
            f"Cannot listen on port {port}: {error.strerror}. Choose another with --port."
        ) from error
    return listener


@contextmanager
def _running(settings: Settings) -> Iterator[Settings]:
    """These settings, with a Redis that answers."""
    configure_logs()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # So that children end in order.
    try:
        settings.data_dir.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InvalidInput(f"STORYMARK_DATA_DIR: {settings.data_dir}: {error.strerror}.") from error
    with ExitStack() as stack:
        url = settings.redis_url or stack.enter_context(embedded_redis(settings))
        asyncio.run(check_redis(url))
        compact = settings.compact_redis or not settings.redis_url
        yield settings.model_copy(update={"redis_url": url, "compact_redis": compact})


async def check_redis(url: str) -> None:
    connection = Connection(url)
    try:
        await connection.check()
    finally:
        await connection.close()


@contextmanager
def _ending_with(needed: Child | None) -> Iterator[None]:
    """If the child ends, so does this process, with its error: half a service would look well."""
    leaving = threading.Event()

    def watch(needed: Child) -> None:
        needed.process.wait()
        if not leaving.is_set():
            signal.raise_signal(signal.SIGTERM)

    if needed:
        threading.Thread(target=watch, args=[needed], daemon=True).start()
    try:
        yield
    finally:
        leaving.set()
        if needed:
            needed.check()
