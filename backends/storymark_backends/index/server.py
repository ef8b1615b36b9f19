"""The index on a Qdrant server: one collection, with each story and its forks a tenant."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from qdrant_client import AsyncQdrantClient, models
from qdrant_client.common.client_exceptions import QdrantException
from qdrant_client.http.exceptions import ApiException, UnexpectedResponse

from storymark_backends.index import adapter, embedder
from storymark_backends.index.adapter import MEANING, WORDS, Hits, Point, Query, Where
from storymark_backends.index.words import Words
from storymark_backends.settings import Settings
from storymark_schemas.errors import Unavailable

COLLECTION = "storymark"


class ServerAdapter:
    def __init__(self, client: AsyncQdrantClient, address: str) -> None:
        self._client = client
        self._address = address

    @classmethod
    async def connect(cls, settings: Settings) -> Self:
        url = str(settings.qdrant_url)
        key = settings.qdrant_api_key.get_secret_value() if settings.qdrant_api_key else None
        self = cls(AsyncQdrantClient(url, api_key=key, timeout=10, check_compatibility=False), url)
        with self._translated():
            await self.prepare()
        return self

    async def prepare(self) -> None:
        if not await self._client.collection_exists(COLLECTION):
            try:
                await self._client.create_collection(
                    COLLECTION,
                    {MEANING: models.VectorParams(size=embedder.SIZE, distance="Cosine")},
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
            await self._client.upsert(COLLECTION, [_point(point) for point in points])

    async def delete(self, where: Where) -> None:
        with self._translated():
            await self._client.delete(COLLECTION, adapter.build_filter(models, where))

    async def delete_points(self, ids: Sequence[str]) -> None:
        with self._translated():
            await self._client.delete(COLLECTION, models.PointIdsList(points=list(ids)))

    async def search(self, queries: Sequence[Query]) -> list[Hits]:
        with self._translated():
            replies = await self._client.query_batch_points(COLLECTION, list(map(_query, queries)))
        return [[(p.payload, p.score) for p in r.points if p.payload] for r in replies]

    async def payload(self, id: str) -> dict[str, Any] | None:
        with self._translated():
            found = await self._client.retrieve(COLLECTION, [id])
        return found[0].payload if found else None

    async def close(self) -> None:
        await self._client.close()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (ApiException, QdrantException) as error:
            cause = " ".join(str(error).split())[:200] or type(error).__name__
            raise Unavailable(
                f"Cannot use Qdrant at {self._address} ({cause}). "
                "Check STORYMARK_QDRANT_URL and STORYMARK_QDRANT_API_KEY."
            ) from error


def _sparse(words: Words) -> models.SparseVector:
    return models.SparseVector(indices=words.indices, values=words.values)


def _point(point: Point) -> models.PointStruct:
    vectors: dict[str, Any] = {}
    if point.words:
        vectors[WORDS] = _sparse(point.words)
    if point.vector:
        vectors[MEANING] = point.vector
    return models.PointStruct(id=point.id, vector=vectors, payload=point.payload)


def _query(query: Query) -> models.QueryRequest:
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
        request.query, request.using = query.by, MEANING
    return request
