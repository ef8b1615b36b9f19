"""The index inside this process: a Qdrant Edge shard that it has locked for itself."""

import asyncio
import itertools
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import qdrant_edge as edge
import structlog
from filelock import BaseFileLock, FileLock, Timeout

from storymark_backends.index import adapter
from storymark_backends.index.adapter import MEANING, WORDS, Hits, Point, Query, Where
from storymark_backends.index.embedder import Embedder
from storymark_backends.index.words import Words
from storymark_schemas.errors import Unavailable

# Vectors outside the graph are searched one by one, at about a millisecond for this many.
OPTIMIZE_EVERY = 10_000

LABEL = "embedder"
"""A file in each shard, with the id of the embedder that it is for."""

logger = structlog.get_logger()


class EmbeddedAdapter:
    def __init__(self, folder: Path, embedder: Embedder) -> None:
        self._folder, self._embedder = folder, embedder
        self._start()
        self._new_vectors = 0
        self._writing = asyncio.Lock()
        self._optimizing: asyncio.Task[None] | None = None
        self._replay: list[edge.UpdateOperation] | None = None

    def _start(self) -> None:
        self._lock, self._path = _lock_a_shard(self._folder)
        self._open()

    def _open(self) -> None:
        self._shard, self._failed = _open(self._path, self._embedder), False
        # Held open to tell when the shard is deleted, even if another is made in its place.
        self._label = (self._path / LABEL).open()

    async def mend(self, *, replace: bool) -> None:
        if self._failed or not os.fstat(self._label.fileno()).st_nlink:
            logger.warning("index lost or failing; opening it again")
            self._failed = True
            await self.close()
            self._start()

    async def upsert(self, points: Sequence[Point]) -> None:
        await self._update(edge.UpdateOperation.upsert_points([_point(p) for p in points]))
        self._new_vectors += sum(point.vector is not None for point in points)
        self._optimize_if_due()

    def _optimize_if_due(self) -> None:
        if self._new_vectors >= OPTIMIZE_EVERY and not self._optimizing:
            self._optimizing = asyncio.create_task(self.optimize())

    async def delete(self, where: Where) -> None:
        chosen = adapter.build_filter(edge, where)
        await self._update(edge.UpdateOperation.delete_points_by_filter(chosen))

    async def delete_points(self, ids: Sequence[str]) -> None:
        await self._update(edge.UpdateOperation.delete_points(list(ids)))

    async def search(self, queries: Sequence[Query]) -> list[Hits]:
        with self._translated():
            replies = [self._shard.query(_query(query)) for query in queries]
        return [[(p.payload, p.score) for p in reply if p.payload] for reply in replies]

    async def payload(self, id: str) -> dict[str, Any] | None:
        with self._translated():
            found = self._shard.retrieve([id], with_payload=True, with_vector=False)
        return found[0].payload if found else None

    async def close(self) -> None:
        if self._optimizing:
            self._optimizing.cancel()
            await asyncio.wait([self._optimizing])
        with suppress(Unavailable), self._translated():
            self._shard.close()
        self._label.close()
        self._lock.release()

    async def optimize(self) -> None:
        """Build the search graph. Edge holds the GIL for that, so a child does it, on a copy."""
        copy = self._path.with_suffix(".copy")
        self._new_vectors = 0
        try:
            await asyncio.to_thread(shutil.rmtree, copy, ignore_errors=True)
            async with self._writing:
                self._shard.flush()
                await _run("cp", "-R", self._path, copy)  # Unlike shutil, it keeps files sparse.
                self._replay = []
            await _run("nice", sys.executable, "-c", _OPTIMIZE, copy)
            await self._swap(copy, self._replay)
        except OSError as error:
            logger.warning("index not optimized; search is slower meanwhile", cause=str(error))
        finally:
            self._optimizing = self._replay = None
        self._optimize_if_due()

    async def _swap(self, copy: Path, missed: list[edge.UpdateOperation]) -> None:
        shard = edge.EdgeShard.load(str(copy))
        try:
            for operation in missed:  # The list may grow during each pause.
                shard.update(operation)
                await asyncio.sleep(0)
        finally:
            shard.close()
        await asyncio.to_thread(shutil.rmtree, self._replace_with(copy))

    def _replace_with(self, copy: Path) -> Path:
        """In one go, so that no search or update falls between the two shards."""
        self._shard.close()
        old = self._path.rename(self._path.with_suffix(".old"))
        copy.rename(self._path)
        self._label.close()
        self._open()
        return old

    async def _update(self, operation: edge.UpdateOperation) -> None:
        async with self._writing:
            with self._translated():
                self._shard.update(operation)
            if self._replay is not None:
                self._replay.append(operation)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Edge raises nothing narrower.
            self._failed = True
            raise Unavailable(f"The index failed, and is being opened again: {error}") from error


_OPTIMIZE = """
import sys, qdrant_edge
shard = qdrant_edge.EdgeShard.load(sys.argv[1])
shard.optimize()
shard.close()
"""


async def _run(*command: str | Path) -> None:
    process = await asyncio.create_subprocess_exec(*command)
    try:
        if status := await process.wait():
            raise OSError(f"{command[0]} ended with status {status}")
    finally:
        if process.returncode is None:
            process.kill()


def _lock_a_shard(folder: Path) -> tuple[BaseFileLock, Path]:
    folder.mkdir(parents=True, exist_ok=True)
    for number in itertools.count():
        lock = FileLock(folder / f"{number}.lock", thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            continue
        shutil.rmtree(folder / f"{number}.old", ignore_errors=True)
        return lock, folder / str(number)
    raise AssertionError


def _open(path: Path, embedder: Embedder) -> edge.EdgeShard:
    if path.exists():
        try:
            if (was := (path / LABEL).read_text("utf-8")) == embedder.id:
                return edge.EdgeShard.load(str(path))
            logger.warning("embedder changed; rebuilding the index", was=was, now=embedder.id)
        except Exception as error:  # Edge raises nothing narrower.
            logger.warning("index unreadable; rebuilding it from Redis", cause=str(error))
        shutil.rmtree(path)
    # Made aside and then renamed, so that a crash cannot leave a shard without its field indexes.
    new = path.with_suffix(".new")
    shutil.rmtree(new, ignore_errors=True)
    new.mkdir()
    config = edge.EdgeConfig(
        {MEANING: edge.EdgeVectorParams(embedder.size, edge.Distance.Cosine)},
        {WORDS: edge.EdgeSparseVectorParams(modifier=edge.Modifier.Idf)},
        payload_memory=edge.Memory.Cached,
        max_search_threads=1,
    )
    shard = edge.EdgeShard.create(str(new), config)
    schemas: dict[str, Any] = {
        adapter.TENANT: edge.KeywordIndexParams(is_tenant=True),
        **dict.fromkeys(adapter.INTEGERS, edge.PayloadSchemaType.Integer),
        **dict.fromkeys(adapter.KEYWORDS, edge.PayloadSchemaType.Keyword),
    }
    for field, schema in schemas.items():
        shard.update(edge.UpdateOperation.create_field_index(field, schema))
    shard.close()
    (new / LABEL).write_text(embedder.id, "utf-8")
    return edge.EdgeShard.load(str(new.rename(path)))


def _sparse(words: Words) -> edge.SparseVector:
    return edge.SparseVector(words.indices, words.values)


def _point(point: Point) -> edge.Point:
    vectors: dict[str, Any] = {}
    if point.words:
        vectors[WORDS] = _sparse(point.words)
    if point.vector:
        vectors[MEANING] = point.vector
    # Nobody browses a shard, and its files would keep the text of a deleted point.
    payload = {key: value for key, value in point.payload.items() if key != "text"}
    return edge.Point(point.id, vectors, payload)


def _query(query: Query) -> edge.QueryRequest:
    params = None
    if isinstance(query.by, Words):
        nearest = edge.Query.Nearest(_sparse(query.by), WORDS)
        params = edge.SearchParams(idf=edge.IdfParams(adapter.build_filter(edge, query.corpus)))
    else:
        nearest = edge.Query.Nearest(query.by, MEANING)
    return edge.QueryRequest(
        query.limit,
        query=nearest,
        filter=adapter.build_filter(edge, query.where),
        params=params,
        with_payload=adapter.RETURNED,
    )
