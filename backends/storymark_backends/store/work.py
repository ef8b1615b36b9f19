"""Work that is due, the leases on it, and what it commits."""

import secrets
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from storymark_backends.logs import request_id
from storymark_backends.settings import Settings
from storymark_backends.store.connection import ROOT, Connection
from storymark_backends.store.log import no_such_story
from storymark_backends.store.views import Proof, SetAside, View
from storymark_backends.store.workers import caps
from storymark_schemas.errors import HandBack
from storymark_schemas.fields import fold
from storymark_schemas.records import Record

JobKind = Literal["pass", "embed"]


class Job(BaseModel):
    kind: JobKind
    token: str
    name: str
    story: str
    """For an embedding, the family."""
    view: View | None = None
    demands: int = 0
    """How many demands the view had had when it was claimed."""
    request: str = ""
    """The id of the request that left the last of them."""
    blameless: list[str] = []
    """For each try that is to be given back if the job is, its step."""
    draining: bool = False
    """Whether its worker is stopping, so that it may start no further try."""


class Work:
    def __init__(self, connection: Connection, settings: Settings) -> None:
        self._connection = connection
        self._settings = settings
        self._lease = int(settings.lease_seconds * 1000)
        self._redis = connection.redis
        self._run = connection.run

    async def due(self, kind: JobKind) -> int:
        """How many jobs are ready."""
        with self._connection.translated():
            seconds, microseconds = await self._redis.time()
            now = seconds * 1000 + microseconds // 1000
            return int(await self._redis.zcount(f"{ROOT}due:{kind}", "-inf", now))

    async def claim(self, kind: JobKind, embedder: str) -> Job | None:
        token = secrets.token_hex(16)
        reply = await self._run(
            "claim",
            kind=kind,
            token=token,
            lease=self._lease,
            embedder=embedder,
            caps=caps(self._settings),
            calls_at_once=self._settings.calls_at_once,
        )
        return Job(kind=kind, token=token, **reply) if reply else None

    async def renew(self, job: Job) -> bool:
        """False if the lease is lost."""
        return bool(
            await self._run(
                "renew", job=job.name, kind=job.kind, token=job.token, lease=self._lease
            )
        )

    async def release(self, job: Job, *, put_off: bool = False, at_fault: bool = False) -> None:
        """Hand a job back undone. Nothing happens if it has finished, or gone to another worker."""
        refund = [] if at_fault else ["pass", *job.blameless]
        await self._run(
            "release", job=job.name, kind=job.kind, token=job.token, put_off=put_off, refund=refund
        )

    async def count_try(self, job: Job, step: str) -> tuple[int, int]:
        """Which try at this step the next call is; and which, with those that were given back."""
        counts = not job.draining and await self._run(
            "try", job=job.name, token=job.token, step=step, caps=caps(self._settings)
        )
        if not counts:
            raise HandBack("No call may be made now.")
        job.blameless.append(step)
        return counts[0], counts[1]

    async def commit(
        self, job: Job, proof: Proof, records: Sequence[Record], step: str | None = None
    ) -> None:
        """Commit one step of a pass, and move `proof` on."""
        rows = [record_row(record) for record in records]
        await self._commit(job, proof, rows, step=step, answered=bool(job.blameless))

    async def set_aside(self, job: Job, proof: Proof, step: str, entry: SetAside) -> None:
        await self._commit(job, proof, [], step=step, set_aside=entry.model_dump(exclude_none=True))

    async def finish(self, job: Job, proof: Proof, served: int, *, more: bool) -> None:
        await self._run(
            "finish",
            view=job.view,
            token=job.token,
            demands=job.demands,
            erasures=proof.erasures,
            served=served,
            more=more,
            rest=int(self._settings.pass_interval * 1000),
        )

    async def retry(self, story: str | None) -> int:
        """Queue what is set aside in one story, or in all. Returns how many steps that is."""
        total, folded = 0, story and fold(story)
        while steps := await self._run("retry", story=folded, request=request_id.get()):
            total += steps
        if steps is None and story:
            raise no_such_story(story)
        return total

    async def _commit(
        self, job: Job, proof: Proof, records: list[tuple[int, str]], **more: object
    ) -> None:
        reply = await self._run(
            "commit",
            view=job.view,
            token=job.token,
            proof=proof.model_dump(),
            records=records,
            **more,
        )
        if reply is None:
            raise HandBack("The commit was refused.")
        proof.feed, job.blameless = reply, []


def record_row(record: Record) -> tuple[int, str]:
    """Its date, and its JSON without the fields that `write_record` adds."""
    return record.date, record.model_dump_json(exclude={"number", "view", "date", "replaces"})
