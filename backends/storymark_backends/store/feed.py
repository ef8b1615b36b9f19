"""What an index follows: a story's feed, and the vectors cached for its texts."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import orjson
from pydantic import BaseModel

from storymark_backends.store.connection import ROOT, Connection
from storymark_backends.store.work import Job
from storymark_schemas.records import AnyRecord, Range

Table = Literal["log", "records"]

PAGE = 100


class Page(BaseModel):
    cursor: str
    entries: list[dict[str, Any]]
    records: list[AnyRecord]
    """Only those that are live."""


class Progress(BaseModel):
    """How far a story's embedding has come."""

    sizes: dict[Table, int]
    done: dict[Table, list[Range]]
    proof: str


class Feed:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._redis = connection.redis
        self._run = connection.run

    async def after(self, story: str, cursor: str) -> Page | None:
        """The next page, or None if the cursor is of a tail that Redis has lost."""
        reply = await self._run("feed", story=story, cursor=cursor, limit=PAGE)
        return Page(**reply) if reply else None

    async def within(self, story: str, table: Table, span: Range) -> Page:
        return Page(**await self._run("feed", story=story, range=(table, *span)))

    async def vectors(self, story: str, embedder: str, digests: Sequence[str]) -> list[Any]:
        if not digests:
            return []
        with self._connection.translated():
            return await self._redis.hmget(f"{ROOT}story:{story}:vectors:{embedder}", digests)

    async def progress(self, story: str) -> Progress:
        key = f"{ROOT}story:{story}"
        pipeline = self._redis.pipeline()
        pipeline.hmget(key, ["head", "records", "embedded_ranges"])
        pipeline.xrevrange(f"{key}:feed", count=1)
        with self._connection.translated():
            (head, records, done), [(proof, _)] = await pipeline.execute()
        return Progress(
            sizes={"log": head, "records": records or 0},
            done=orjson.loads(done) if done else {"log": [], "records": []},
            proof=proof,
        )

    async def add_vectors(
        self,
        job: Job,
        progress: Progress,
        embedder: str,
        vectors: Mapping[str, bytes],
        added: Sequence[tuple[Table, int, int]],
    ) -> None:
        """Ends the job's lease; it stays due while anything is left to embed."""
        await self._run(
            "embedded",
            *vectors.values(),
            story=job.story,
            token=job.token,
            proof=progress.proof,
            embedder=embedder,
            vectors={digest: i for i, digest in enumerate(vectors, start=2)},
            added=added,
            done=orjson.dumps(progress.done).decode(),
            count=sum(b - a + 1 for ranges in progress.done.values() for a, b in ranges),
        )
