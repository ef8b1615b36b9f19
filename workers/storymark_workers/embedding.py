"""Embedding: one round gives vectors to a family's newest texts that lack them."""

import asyncio

from storymark_backends.backends import Backends
from storymark_backends.index import embedder, points
from storymark_backends.store.work import Job


async def embed(backends: Backends, job: Job) -> None:
    feed = backends.store.feed
    page = await feed.unembedded(job.story)
    items = [i for i in points.items(job.story, page) if i.text and embedder.can_read(i.text)]
    cached = await feed.vectors(embedder.NAME, [item.name for item in items])
    missing = [item for item in items if not item.vector_in(cached)]
    texts = [item.text for item in missing if item.text]
    made = await asyncio.to_thread(backends.index.embedder.embed, texts)
    vectors = {item.name: item.digest + vector for item, vector in zip(missing, made, strict=True)}
    await feed.add_vectors(job, page, embedder.NAME, vectors)
