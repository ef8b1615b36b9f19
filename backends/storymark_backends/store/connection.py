"""The connection to Redis, and the Lua scripts that are run over it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from hashlib import sha1
from importlib.resources import files
from typing import Any

import orjson
from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis

from storymark_schemas.errors import InvalidInput, Unavailable

ROOT = "storymark:"
LAYOUT = 1
SOCKET_TIMEOUT = 10


class Connection:
    def __init__(self, url: str) -> None:
        self.address = re.sub(r"(?<=//).*@|password=[^&]*", "", url)
        try:
            pool = BlockingConnectionPool.from_url(
                url, max_connections=64, socket_timeout=SOCKET_TIMEOUT, socket_connect_timeout=3
            )
        except ValueError as error:
            raise InvalidInput(f"STORYMARK_REDIS_URL: {error}") from error
        self.redis = Redis.from_pool(pool)

    async def check(self) -> None:
        """Make sure that Redis answers, evicts no story, and holds what this version reads."""
        with self.translated():
            info = await self.redis.info()
            version, policy = str(info["redis_version"]), info.get("maxmemory_policy", "")
            if int(version.partition(".")[0]) < 7:
                raise Unavailable(f"Redis at {self.address} is {version}; Storymark needs 7.0.")
            if info.get("cluster_enabled"):
                raise Unavailable(
                    f"Redis at {self.address} is a cluster; Storymark needs one node."
                )
            if policy.startswith("allkeys"):
                raise Unavailable(
                    f"Redis at {self.address} has maxmemory-policy {policy}, which would drop "
                    "parts of stories when it is full. Set that to noeviction."
                )
            layout = await self.redis.get(ROOT + "layout")
            if layout is None:
                await self.redis.setnx(ROOT + "layout", LAYOUT)
            elif int(layout) != LAYOUT:
                raise Unavailable(
                    f"Redis at {self.address} holds layout {int(layout)}, but this Storymark "
                    f"reads layout {LAYOUT}. Upgrade Storymark."
                )

    async def run(self, script: str, *blobs: bytes, **args: object) -> Any:
        """Run `lua/{script}.lua`, and decode its reply. Arguments that are None are left out."""
        source, sha = _script(script)
        argv = orjson.dumps({name: value for name, value in args.items() if value is not None})
        with self.translated():
            while True:
                try:
                    reply = await self.redis.evalsha(sha, 0, argv, *blobs)
                except exceptions.NoScriptError:
                    await self.redis.script_load(source)
                    continue
                # A script with much to do stops at its bound, so that it never holds Redis long.
                if reply != b'"again"':
                    return _decode(reply)

    @contextmanager
    def translated(self) -> Iterator[None]:
        try:
            yield
        except exceptions.OutOfMemoryError as error:
            raise Unavailable(f"Redis at {self.address} is full. Raise its maxmemory.") from error
        except (exceptions.ConnectionError, exceptions.TimeoutError) as error:
            raise Unavailable(
                f"Cannot reach Redis at {self.address} ({str(error).rstrip('.')}). "
                "Start it, or correct STORYMARK_REDIS_URL."
            ) from error
        except exceptions.RedisError as error:
            raise Unavailable(f"Redis at {self.address} refused a command: {error}") from error

    async def close(self) -> None:
        await self.redis.aclose()


def _decode(reply: Any) -> Any:
    """JSON, or the parts of it that `object` in `keys.lua` gives."""
    if isinstance(reply, bytes):
        return orjson.loads(reply)
    fields = orjson.loads(reply[0])
    for name, json in reply[1:]:
        whole = json if isinstance(json, bytes) else b"[%b]" % b",".join(json)
        fields[name.decode()] = orjson.loads(whole)
    return fields


@cache
def script_names() -> dict[str, str]:
    """By the SHA-1 under which Redis's slow log lists each."""
    found = (file.name for file in (files(__package__) / "lua").iterdir() if file.is_file())
    names = [name.removesuffix(".lua") for name in found]
    return {_script(name)[1]: name for name in names}


@cache
def _script(name: str) -> tuple[str, str]:
    """A script's source, after the shared files that it includes, and its SHA-1."""
    folder = files(__package__) / "lua"
    flags, body = (folder / f"{name}.lua").read_text("utf-8").split("\n", 1)
    shared: dict[str, str] = {}

    def include(source: str) -> None:
        line = re.match(r"-- include (.*)", source)
        for other in line[1].split() if line else ():
            if other not in shared:
                include(text := (folder / "shared" / f"{other}.lua").read_text("utf-8"))
                shared[other] = text

    include(body)
    source = "\n".join([flags, *shared.values(), "return bounded(function()", body, "end)"])
    return source, sha1(source.encode()).hexdigest()
