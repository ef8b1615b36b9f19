"""Work that is due, the leases on it, and what it commits."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import orjson
from pydantic import BaseModel

from storymark_backends.store.connection import ROOT, Connection
from storymark_backends.store.views import View
from storymark_schemas.errors import LeaseLost
from storymark_schemas.records import Range, Record
from storymark_schemas.status import Spend

JobKind = Literal["pass", "embed"]

WORKERS_EXPIRE = 15


class Job(BaseModel):
    kind: JobKind
    token: str
    name: str
    story: str
    view: View | None = None
    demands: int = 0
    """How many demands the view had had when it was claimed."""


@dataclass
class Outcome:
    """What one step of a pass commits."""

    records: Sequence[Record] = ()
    covered: Sequence[Range] | None = None
    reflected: Sequence[str] = ()


@dataclass
class Failure:
    cause: str = ""
    range: Range | None = None
    facts: list[str] = field(default_factory=list)
    withheld: int | None = None


class Work:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._redis = connection.redis
        self._run = connection.run

    async def due(self, kind: JobKind) -> int:
        """How many jobs could be claimed now."""
        with self._connection.translated():
            seconds, microseconds = await self._redis.time()
            now = seconds * 1000 + microseconds // 1000
            return int(await self._redis.zcount(f"{ROOT}due:{kind}", "-inf", now))

    async def claim(self, kind: JobKind, seconds: float) -> Job | None:
        token = secrets.token_hex(16)
        reply = await self._run("claim", kind=kind, token=token, lease=seconds * 1000)
        return Job(kind=kind, token=token, **reply) if reply else None

    async def renew(self, job: Job, seconds: float) -> bool:
        """False if the lease is lost."""
        held = await self._run(
            "renew", job=job.name, kind=job.kind, token=job.token, lease=seconds * 1000
        )
        return bool(held)

    async def release(self, job: Job, *, failed: bool) -> None:
        """Hand a job back undone. Nothing happens if it has finished, or gone to another worker."""
        await self._run("release", job=job.name, kind=job.kind, token=job.token, failed=failed)

    async def commit(self, job: Job, proof: str, outcome: Outcome | Failure) -> str:
        """Returns the proof for the next commit."""
        args: dict[str, object]
        if isinstance(outcome, Failure):
            args = {"records": [], "failure": outcome}
        else:
            filled_in = {"number", "view", "replaces"}
            args = {
                "records": [
                    record.model_dump_json(exclude=filled_in) for record in outcome.records
                ],
                "covered": outcome.covered and orjson.dumps(outcome.covered).decode(),
                "reflected": outcome.reflected,
            }
        reply = await self._run("commit", view=job.view, token=job.token, proof=proof, **args)
        if reply is None:
            raise LeaseLost("The commit was refused.")
        return str(reply)

    async def finish(self, job: Job, served: int, *, more: bool) -> None:
        await self._run(
            "finish", view=job.view, token=job.token, demands=job.demands, served=served, more=more
        )

    async def unreflected(self, view: View, limit: int) -> list[str]:
        """The ids of the facts that have waited longest for the insight step."""
        key = f"{ROOT}story:{view.story}:view:{view.key}:unreflected"
        with self._connection.translated():
            ids: list[Any] = await self._redis.zrange(key, 0, limit - 1)
        return [id.decode() for id in ids]

    async def spend(self, story: str, spend: Spend) -> None:
        pipeline = self._redis.pipeline()
        for name, amount in spend:
            pipeline.hincrby(f"{ROOT}story:{story}", name, amount)
        with self._connection.translated():
            await pipeline.execute()

    async def announced_within(self, seconds: float) -> bool:
        with self._connection.translated():
            left = await self._redis.pttl(ROOT + "workers") / 1000
        return bool(left > 0 and WORKERS_EXPIRE - left < seconds)

    async def announce(self, degraded: str | None, *, has_model: bool) -> None:
        """Say that a worker is alive, and how its model is doing."""
        pipeline = self._redis.pipeline()
        pipeline.hset(
            ROOT + "workers", mapping={"degraded": degraded or "", "has_model": int(has_model)}
        )
        pipeline.expire(ROOT + "workers", WORKERS_EXPIRE)
        with self._connection.translated():
            await pipeline.execute()
