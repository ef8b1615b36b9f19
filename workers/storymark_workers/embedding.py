"""Embedding: one round gives vectors to a story's newest texts that lack them."""

import asyncio

from storymark_backends.backends import Backends
from storymark_backends.index import embedder, points
from storymark_backends.store.feed import Table
from storymark_backends.store.work import Job
from storymark_memory import ranges
from storymark_schemas.fields import digest

BATCH = 64
# Memories are few and say most, so they go first.
TABLES: tuple[Table, ...] = ("records", "log")


async def embed(backends: Backends, job: Job) -> None:
    feed = backends.store.feed
    progress = await feed.progress(job.story)
    vectors: dict[str, bytes] = {}
    added = []
    for table in TABLES:
        if gaps := ranges.gaps(progress.done[table], progress.sizes[table]):
            first, last = gaps[-1]
            span = (max(first, last - BATCH + 1), last)
            items = points.items(job.story, await feed.within(job.story, table, span))
            texts = {digest(item.text): item.text for item in items if embedder.can_read(item.text)}
            vectors |= await _missing(backends, job.story, texts)
            progress.done[table] = ranges.merge([*progress.done[table], span])
            if texts:
                added.append((table, *span))
    await feed.add_vectors(job, progress, embedder.NAME, vectors, added)


async def _missing(backends: Backends, story: str, texts: dict[str, str]) -> dict[str, bytes]:
    cached = await backends.store.feed.vectors(story, embedder.NAME, list(texts))
    keys = [key for key, vector in zip(texts, cached, strict=True) if vector is None]
    made = await asyncio.to_thread(backends.index.embedder.embed, [texts[key] for key in keys])
    return dict(zip(keys, made, strict=True))
