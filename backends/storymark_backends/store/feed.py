"""What an index follows: a family's feed, and the vectors cached for its texts."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from storymark_backends.store.connection import ROOT, Connection
from storymark_backends.store.rows import Json
from storymark_backends.store.work import Job

EMBEDDERS = ROOT + "embedders"

PAGE = 64
EMBEDDED_AT_ONCE = 64

VectorName = tuple[str, str]
"""A story's id, and what one of its vectors is cached under."""


class Written(BaseModel):
    """A log entry, or a story's versions of one memory."""

    story: str
    stored: Json
    born: int
    number: int
    """Of its first record; 0 for an entry."""
    until: int | None
    """The position of the revision in its own story that ended it."""
    first_set: list[str] = []
    """The ids of the questions that it `sets` for the first time."""


class Page(BaseModel):
    cursor: str
    items: list[Written]
    cuts: list[tuple[str, int]]
    """Deleted stories, each with the last position that is kept of it."""
    ranges: list[str]
    wipes: int


class Feed:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._redis = connection.redis
        self._run = connection.run

    async def after(self, family: str, cursor: str) -> Page | None:
        """The next page, or None if the cursor is of a tail or a family that Redis has lost."""
        reply = await self._run("feed", family=family, cursor=cursor, limit=PAGE)
        return Page(**reply) if reply else None

    async def unembedded(self, family: str, embedder: str) -> Page:
        """The newest of what may lack vectors of this embedder's."""
        await self._run("adopt", family=family, embedder=embedder)
        return Page(**await self._run("feed", family=family, limit=EMBEDDED_AT_ONCE))

    async def wiped(self, after: int) -> tuple[list[str], int]:
        """Some of the families that were wiped from after a time, and the time that they reach."""
        with self._connection.translated():
            seconds, microseconds = await self._redis.time()
            past = seconds * 1000 + microseconds // 1000 - 1
            key = ROOT + "wiped"
            page: Any = await self._redis.zrangebyscore(key, after + 1, past, 0, PAGE, True)
            reached = int(page[-1][1]) if page else after
            families: Any = page and await self._redis.zrangebyscore(key, after + 1, reached)
        return [family.decode() for family in families], reached

    async def vectors(self, embedder: str, names: Sequence[VectorName]) -> dict[VectorName, bytes]:
        by_story: dict[str, list[str]] = {}
        for story, name in names:
            by_story.setdefault(story, []).append(name)
        found: dict[VectorName, Any] = {}
        with self._connection.translated():
            for story, fields in by_story.items():
                cached = await self._redis.hmget(f"{ROOT}story:{story}:vectors:{embedder}", fields)
                found |= {(story, f): v for f, v in zip(fields, cached, strict=True) if v}
        return found

    async def add_vectors(
        self, job: Job, page: Page, embedder: str, made: Mapping[VectorName, bytes | None]
    ) -> None:
        """Ends the job's lease; it stays due while anything is left to embed."""
        vectors = {name: vector for name, vector in made.items() if vector}
        await self._run(
            "embedded",
            *vectors.values(),
            family=job.story,
            token=job.token,
            proof=page.cursor,
            wipes=page.wipes,
            ranges=page.ranges,
            embedder=embedder,
            vectors=list(vectors),
            refused=[story for (story, _), vector in made.items() if not vector],
        )

    async def embedder_in_use(self) -> str | None:
        with self._connection.translated():
            id: Any = await self._redis.get(ROOT + "embedder")
        return id.decode() if id else None

    async def register_embedder(self, id: str, sample: bytes) -> bytes:
        """The sample vector of the embedder that has this id, which is this one if none had."""
        with self._connection.translated():
            pipeline: Any = self._redis.pipeline()
            replies = await pipeline.hsetnx(EMBEDDERS, id, sample).hget(EMBEDDERS, id).execute()
        return bytes(replies[1])

    async def note_last_embedder(self, name: str, id: str) -> None:
        with self._connection.translated():
            await self._redis.hset(EMBEDDERS + ":last", name, id)

    async def last_embedder(self, name: str) -> tuple[str, bytes] | None:
        redis: Any = self._redis
        with self._connection.translated():
            id = await redis.hget(EMBEDDERS + ":last", name)
            return (id.decode(), await redis.hget(EMBEDDERS, id)) if id else None
