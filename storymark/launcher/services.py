"""The ways to run Storymark: the API, a worker, or both."""

import asyncio
import signal
import socket
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from ipaddress import ip_address

from storymark.launcher.background import STORYMARK
from storymark.launcher.children import Child, child
from storymark.launcher.local_model import fetch, local_model
from storymark.launcher.redis_server import embedded_redis
from storymark_backends.backends import Backends
from storymark_backends.logs import configure_logs
from storymark_backends.settings import Settings
from storymark_backends.store import Store
from storymark_schemas.errors import InvalidInput


def serve(
    settings: Settings,
    host: str,
    port: int,
    on_ready: Callable[[str, Settings], None],
    *,
    with_worker: bool,
) -> None:
    """Serve the API until SIGTERM or SIGINT."""
    with _running(settings) as settings, ExitStack() as stack:
        public = not _is_loopback(host)
        if public and all(key.revoked for key in on_store(settings, lambda s: s.keys.listed())):
            raise InvalidInput(
                f"Others could reach {host}, so a key is needed first. Make one with "
                "`storymark keys create NAME --right admin`."
            )
        listener = stack.enter_context(listen(port, host))
        address, port = listener.getsockname()[:2]
        started, worker = time.monotonic(), None
        if with_worker:
            if settings.needs_local:
                fetch(settings)  # Here, where its progress and its errors are seen.
            command = [*STORYMARK, "worker"]
            worker = stack.enter_context(child("The worker", command, settings.environment()))

        async def prepare(backends: Backends) -> None:
            workers = backends.store.workers
            while worker and not await workers.announced_within(time.monotonic() - started):
                worker.check()
                await asyncio.sleep(0.02)
            on_ready(f"http://{f'[{address}]' if ':' in address else address}:{port}", settings)

        from storymark_api.app import run_api  # Late, so that the worker starts meanwhile.

        with _ending_with(worker):
            run_api(settings, listener, prepare, public=public)


def work(settings: Settings) -> None:
    """Work until SIGTERM or SIGINT."""
    with _running(settings) as settings, ExitStack() as stack:
        local = server = None
        if settings.needs_local:
            local, server = stack.enter_context(local_model(settings))
        from storymark_workers.app import run_worker

        with _ending_with(server):
            run_worker(settings, local)


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def listen(port: int, host: str = "127.0.0.1") -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # Named as TCP, since asyncio turns Nagle's algorithm off only for sockets that are.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
        listener.listen()
    except OSError as error:
        listener.close()
        raise InvalidInput(
            f"Cannot listen on {host}, port {port}: {error.strerror}. See --host and --port."
        ) from error
    return listener


@contextmanager
def _running(settings: Settings) -> Iterator[Settings]:
    configure_logs()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # So that children end in order.
    with with_redis(settings) as settings:
        on_store(settings, lambda store: store.connection.check())
        yield settings


@contextmanager
def with_redis(settings: Settings) -> Iterator[Settings]:
    """These settings, with the embedded Redis running if they name no other."""
    try:
        settings.data_dir.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InvalidInput(f"STORYMARK_DATA_DIR: {settings.data_dir}: {error.strerror}.") from error
    with ExitStack() as stack:
        url = settings.redis_url or stack.enter_context(embedded_redis(settings))
        compact = settings.compact_redis or not settings.redis_url
        yield settings.model_copy(update={"redis_url": url, "compact_redis": compact})


def on_store[T](settings: Settings, action: Callable[[Store], Awaitable[T]]) -> T:
    """One action on Redis, from code that has no event loop."""

    async def run() -> T:
        store = Store(settings)
        try:
            return await action(store)
        finally:
            await store.connection.close()

    return asyncio.run(run())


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
