"""What workers share through Redis: that they are alive, how the model is doing, and its cost."""

import math
import secrets
from typing import Any, Literal

from pydantic import SecretStr

from storymark_backends.settings import Address, Settings
from storymark_backends.store.connection import ROOT, Connection
from storymark_schemas.errors import Unavailable
from storymark_schemas.status import Spend

EXPIRE = 15
CALL_SECONDS = (0.5, 1, 2, 5, 10, 30, 60, 120, math.inf)

Failure = Literal["unavailable", "faltered", "refused", "too_long", "unusable"]

NO_MODEL = (
    "No model is set, so there are only quotes and recent events. For bookmarks, facts and "
    "insights, start the server with STORYMARK_MODEL=local, or name a model that OPENAI_BASE_URL "
    "serves."
)


class Workers:
    def __init__(self, connection: Connection, settings: Settings) -> None:
        self._connection = connection
        self._settings = settings
        self._run = connection.run

    async def announce(
        self, worker: str, embedder: str, local: Address | None = None, *, starting: bool = False
    ) -> None:
        await self._run(
            "announce",
            worker=worker,
            expire=EXPIRE * 1000,
            caps=caps(self._settings) if self._settings.model else None,
            no_model=NO_MODEL,
            embedder=embedder,
            starting=starting,
            local_model=local and local.key and f"{local.url} {local.key.get_secret_value()}",
        )

    async def leave(self, worker: str) -> None:
        await self._run("leave", worker=worker)

    async def announced_within(self, seconds: float) -> bool:
        with self._connection.translated():
            left = await self._connection.redis.pttl(ROOT + "workers:any") / 1000
        return bool(left > 0 and EXPIRE - left < seconds)

    async def local_model(self) -> Address:
        with self._connection.translated():
            found: Any = await self._connection.redis.get(ROOT + "model:local")
        if not found:
            raise Unavailable("No worker is serving the local model. Start `storymark worker`.")
        url, key = found.decode().split()
        return Address(url, SecretStr(key))

    async def start_reply(self) -> str:
        """No pass runs until `end_reply` is given this token, or the model's time-out has gone."""
        token = secrets.token_hex(8)
        await self._run("replying", token=token, expire=int(self._settings.model_timeout * 1000))
        return token

    async def end_reply(self, token: str) -> None:
        await self._run("replying", token=token, expire=0)

    async def replying(self) -> bool:
        with self._connection.translated():
            return bool(await self._connection.redis.exists(ROOT + "replies"))

    async def spend(self, story: str, spend: Spend, seconds: float) -> None:
        bucket = str(next(most for most in CALL_SECONDS if seconds <= most))
        await self._run(
            "spend", story=story, spend=spend.model_dump(), seconds=seconds, bucket=bucket
        )

    async def failing(self, kind: Failure, cause: str | None, pause: float | None = None) -> None:
        """Every story is shown `cause`. With `pause`, all calls stop for that long at least."""
        milliseconds = None if pause is None else math.ceil(pause * 1000)
        await self._run("failing", kind=kind, cause=cause, pause=milliseconds)

    async def index_failing(self, cause: str, seconds: int) -> None:
        with self._connection.translated():
            await self._connection.redis.set(ROOT + "index:failing", cause, ex=seconds)


def caps(settings: Settings) -> dict[str, int]:
    return {"overall": settings.tokens_per_day, "story": settings.story_tokens_per_day}
