"""The embedded Redis: a child `redis-server` on a private socket in the data folder."""

import asyncio
import fcntl
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import quote

import redis
from filelock import FileLock

from storymark.launcher.children import child
from storymark_backends.settings import Settings
from storymark_schemas.errors import Unavailable

LONGEST_SOCKET_PATH = 100


def socket_path(settings: Settings) -> Path:
    return settings.data_dir / "redis" / "redis.sock"


@contextmanager
def embedded_redis(settings: Settings) -> Iterator[str]:
    """Its URL. A second process on the same data folder shares the first one's server."""
    socket = socket_path(settings)
    folder = socket.parent
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        if len(bytes(socket)) > LONGEST_SOCKET_PATH:
            link = Path(stack.enter_context(tempfile.TemporaryDirectory()), "redis")
            link.symlink_to(folder)
            socket = link / socket.name
        url = f"unix://{quote(str(socket))}"
        # The server inherits this lock, so no second one opens its files while it loads or ends.
        with (folder / "redis.lock").open("w") as lock:
            while not answers(url):
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    time.sleep(0.05)
                    continue
                command = _command(settings, folder, socket)
                log = folder / "redis.log"
                server = stack.enter_context(child("Redis", command, log=log, keep=[lock.fileno()]))
                server.wait_until(lambda: answers(url))
        yield url


def _command(settings: Settings, folder: Path, socket: Path) -> list[str]:
    options = {
        "dir": folder,
        "port": 0,
        "unixsocket": socket,
        "unixsocketperm": 600,
        "appendonly": "yes",
        "save": "",
    }
    words = [word for name, value in options.items() for word in (f"--{name}", str(value))]
    return [program(settings.cache_dir), *words]


def answers(url: str) -> bool:
    try:
        with redis.Redis.from_url(url, socket_timeout=5, retry=None) as client:
            return bool(client.ping())
    except redis.RedisError:
        return False


def program(cache_dir: Path) -> str:
    if found := shutil.which("redis-server"):
        return found
    prefix = cache_dir / "redis"
    cache_dir.mkdir(parents=True, exist_ok=True)
    with FileLock(cache_dir / "redis.lock"):
        if not (prefix / "installed").exists():
            try:
                asyncio.run(_install(prefix))
            except Exception as error:  # Rattler's errors share no base.
                raise Unavailable(
                    f"There is no redis-server on PATH, and fetching it from conda-forge failed "
                    f"({error}). Install Redis 7 or later, or set STORYMARK_REDIS_URL."
                ) from error
            (prefix / "installed").touch()
    return str(prefix / "bin" / "redis-server")


async def _install(prefix: Path) -> None:
    import rattler

    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], ["redis-server >=7"], virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=False)
