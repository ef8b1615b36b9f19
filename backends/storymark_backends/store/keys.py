"""Keys, stored by their hashes. A key is random, so a fast hash is as safe as a slow one."""

import asyncio
import secrets
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

from storymark_backends.store.connection import ROOT, Connection
from storymark_schemas.errors import NotFound
from storymark_schemas.keys import Key, Right

KEYS = ROOT + "keys"

# An API trusts what it has read for this long, so that a key adds no Redis call to a recall. A
# change waits it out, and so holds everywhere once it returns.
TRUSTED_SECONDS = 0.5


class Keys:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._redis: Any = connection.redis
        self._read: dict[str, tuple[float, bool, Key | None]] = {}

    async def create(self, name: str, prefix: str, rights: Sequence[Right]) -> tuple[str, Key]:
        """The secret, which is not kept, and what is."""
        secret = f"sm_{secrets.token_urlsafe(32)}"
        hashed, created = _hashed(secret), datetime.now(UTC).replace(microsecond=0)
        key = Key(id=hashed[:12], name=name, prefix=prefix, rights=rights, created=created)
        await self._write(hashed, key)
        return secret, key

    async def revoke(self, id: str) -> Key:
        """It stays listed, so that revoking the last key does not open the API to all."""
        for hashed, key in (await self._all()).items():
            if key.id == id:
                key.revoked = True
                await self._write(hashed, key)
                return key
        raise NotFound("No key has that id. `storymark keys list` shows them.")

    async def listed(self) -> list[Key]:
        return sorted((await self._all()).values(), key=lambda key: key.created)

    async def find(self, secret: str) -> tuple[bool, Key | None]:
        """Whether any key has been made, and the live one with this secret."""
        hashed, now = _hashed(secret), time.monotonic()
        until, any_made, key = self._read.get(hashed, (0, False, None))
        if now >= until:
            with self._connection.translated():
                pipeline = self._redis.pipeline().exists(KEYS).hget(KEYS, hashed)
                any_made, stored = await pipeline.execute()
            key = Key.model_validate_json(stored) if stored else None
            if key or not secret:  # Guesses are not kept.
                self._read[hashed] = now + TRUSTED_SECONDS, any_made, key
        return bool(any_made), key if key and not key.revoked else None

    async def _all(self) -> dict[str, Key]:
        with self._connection.translated():
            stored = await self._redis.hgetall(KEYS)
        return {hashed.decode(): Key.model_validate_json(key) for hashed, key in stored.items()}

    async def _write(self, hashed: str, key: Key) -> None:
        with self._connection.translated():
            await self._redis.hset(KEYS, hashed, key.model_dump_json())
        await asyncio.sleep(TRUSTED_SECONDS)


def _hashed(secret: str) -> str:
    return sha256(secret.encode()).hexdigest()
