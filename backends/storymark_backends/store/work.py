"""Work that is due, the leases on it, and what it commits."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from storymark_backends.store.connection import ROOT, Connection
from storymark_backends.store.views import Proof, Unread, View
from storymark_schemas.errors import LeaseLost
from storymark_schemas.records import Record
from storymark_schemas.status import Spend

JobKind = Literal["pass", "embed"]

WORKERS_EXPIRE = 15


class Job(BaseModel):
    kind: JobKind
    token: str
    name: str
    story: str
    """For an embedding, the family."""
    view: View | None = None
    demands: int = 0
    """How many demands the view had had when it was claimed."""


@dataclass
class Failure:
    cause: str = ""
    unread: Unread | None = None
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

    async def commit(self, job: Job, proof: Proof, outcome: Sequence[Record] | Failure) -> None:
        """Commit one step of a pass, and move `proof` on."""
        failure, records = (outcome, []) if isinstance(outcome, Failure) else (None, outcome)
        reply = await self._run(
            "commit",
            view=job.view,
            token=job.token,
            proof=proof.model_dump(),
            records=[record_row(record) for record in records],
            failure=failure,
        )
        if reply is None:
            raise LeaseLost("The commit was refused.")
        proof.feed = reply

    async def finish(self, job: Job, proof: Proof, served: int, *, more: bool) -> None:
        await self._run(
            "finish",
            view=job.view,
            token=job.token,
            demands=job.demands,
            erasures=proof.erasures,
            served=served,
            more=more,
        )

    async def spend(self, story: str, spend: Spend) -> None:
        await self._run("spend", story=story, spend=spend.model_dump())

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


def record_row(record: Record) -> tuple[int, str]:
    """Its date, and its JSON without the fields that `write_record` adds."""
    return record.date, record.model_dump_json(exclude={"number", "view", "date", "replaces"})
