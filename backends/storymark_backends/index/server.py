"""The index on a Qdrant server: one collection, with each story and its forks a tenant."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import structlog
from qdrant_client import AsyncQdrantClient, models
from qdrant_client.common.client_exceptions import QdrantException
from qdrant_client.http.exceptions import ApiException, UnexpectedResponse

from storymark_backends.index import adapter
from storymark_backends.index.adapter import MEANING, WORDS, Hits, Point, Query, Where
from storymark_backends.index.embedder import Embedder
from storymark_backends.index.words import Words
from storymark_backends.settings import Settings
from storymark_schemas.errors import Unavailable
from storymark_schemas.fields import digest

COLLECTION = "storymark"

logger = structlog.get_logger()


class ServerAdapter:
    def __init__(self, settings: Settings, embedder: Embedder) -> None:
        self._client, self._translated = _client(settings), partial(_translated, settings)
        # Named after the embedder, so that a process with another one cannot mix its vectors in.
        self._meaning, self._size = f"{MEANING}-{digest(embedder.id)[:8]}", embedder.size

    @classmethod
    async def connect(cls, settings: Settings, embedder: Embedder) -> Self:
        self = cls(settings, embedder)
        with self._translated():
            await self._prepare()
        return self

    async def mend(self, *, replace: bool) -> None:
        with self._translated():
            if await self._client.collection_exists(COLLECTION):
                vectors = (await self._client.get_collection(COLLECTION)).config.params.vectors
                if not replace or (isinstance(vectors, dict) and self._meaning in vectors):
                    return
                await self._client.delete_collection(COLLECTION)
            logger.warning("index lost, or another embedder's; rebuilding it from Redis")
            await self._prepare()

    async def _prepare(self) -> None:
        if not await self._client.collection_exists(COLLECTION):
            try:
                await self._client.create_collection(
                    COLLECTION,
                    {self._meaning: models.VectorParams(size=self._size, distance="Cosine")},
                    {WORDS: models.SparseVectorParams(modifier=models.Modifier.IDF)},
                    # Every search is within one tenant, so each gets a graph and the whole none.
                    hnsw_config=models.HnswConfigDiff(m=0, payload_m=16),
                )
            except UnexpectedResponse:
                if not await self._client.collection_exists(COLLECTION):
                    raise  # Otherwise another process got there first.
        # Hosted clusters refuse a filter on a field that has no index.
        schemas: dict[str, Any] = {
            adapter.TENANT: models.KeywordIndexParams(type="keyword", is_tenant=True),
            **dict.fromkeys(adapter.INTEGERS, models.PayloadSchemaType.INTEGER),
            **dict.fromkeys(adapter.KEYWORDS, models.PayloadSchemaType.KEYWORD),
        }
        for field, schema in schemas.items():
            await self._client.create_payload_index(COLLECTION, field, schema)

    async def upsert(self, points: Sequence[Point]) -> None:
        with self._translated():
            await self._client.upsert(COLLECTION, [_point(p, self._meaning) for p in points])

    async def delete(self, where: Where) -> None:
        with self._translated():
            await self._client.delete(COLLECTION, adapter.build_filter(models, where))

    async def delete_points(self, ids: Sequence[str]) -> None:
        with self._translated():
            await self._client.delete(COLLECTION, models.PointIdsList(points=list(ids)))

    async def search(self, queries: Sequence[Query]) -> list[Hits]:
        requests = [_query(query, self._meaning) for query in queries]
        with self._translated():
            replies = await self._client.query_batch_points(COLLECTION, requests)
        return [[(p.payload, p.score) for p in r.points if p.payload] for r in replies]

    async def payload(self, id: str) -> dict[str, Any] | None:
        with self._translated():
            found = await self._client.retrieve(COLLECTION, [id])
        return found[0].payload if found else None

    async def close(self) -> None:
        await self._client.close()


async def check(settings: Settings) -> None:
    """Make sure that the server answers, and change nothing there."""
    client = _client(settings)
    with _translated(settings):
        await client.collection_exists(COLLECTION)
    await client.close()


def _client(settings: Settings) -> AsyncQdrantClient:
    url, key = str(settings.qdrant_url), settings.qdrant_api_key
    secret = key.get_secret_value() if key else None
    return AsyncQdrantClient(url, api_key=secret, timeout=10, check_compatibility=False)


@contextmanager
def _translated(settings: Settings) -> Iterator[None]:
    try:
        yield
    except (ApiException, QdrantException) as error:
        address = re.sub(r"(?<=//).*@", "", str(settings.qdrant_url))
        # Not the body of its reply, which may quote a point.
        status = f"status {error.status_code}" if isinstance(error, UnexpectedResponse) else ""
        cause = status or " ".join(str(error).split())[:200] or type(error).__name__
        raise Unavailable(
            f"Cannot use Qdrant at {address} ({cause}). "
            "Check STORYMARK_QDRANT_URL and STORYMARK_QDRANT_API_KEY."
        ) from error


def _sparse(words: Words) -> models.SparseVector:
    return models.SparseVector(indices=words.indices, values=words.values)


def _point(point: Point, meaning: str) -> models.PointStruct:
    vectors: dict[str, Any] = {}
    if point.words:
        vectors[WORDS] = _sparse(point.words)
    if point.vector:
        vectors[meaning] = point.vector
    return models.PointStruct(id=point.id, vector=vectors, payload=point.payload)


def _query(query: Query, meaning: str) -> models.QueryRequest:
    request = models.QueryRequest(
        filter=adapter.build_filter(models, query.where),
        limit=query.limit,
        with_payload=adapter.RETURNED,
    )
    if isinstance(query.by, Words):
        corpus = models.IdfCorpusParams(corpus=adapter.build_filter(models, query.corpus))
        request.query, request.using = _sparse(query.by), WORDS
        request.params = models.SearchParams(idf=corpus)
    else:
        request.query, request.using = query.by, meaning
    return request
