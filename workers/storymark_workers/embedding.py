"""Embedding: one round gives vectors to a family's newest texts that lack them."""

from storymark_backends.backends import Backends
from storymark_backends.index import points
from storymark_backends.store.work import Job
from storymark_schemas.errors import Unavailable


async def embed(backends: Backends, job: Job) -> None:
    feed, embedder = backends.store.feed, backends.index.embedder
    page = await feed.unembedded(job.story, embedder.id)
    items = [i for i in points.items(job.story, page) if i.text and embedder.can_read(i.text)]
    cached = await feed.vectors(embedder.id, [item.name for item in items])
    missing = [item for item in items if not item.vector_in(cached)]
    try:
        made = await embedder.documents([item.text for item in missing if item.text])
    except Unavailable as error:
        await backends.store.workers.index_failing(str(error), 120)  # Past its longest wait.
        raise
    vectors = {item.name: v and item.digest + v for item, v in zip(missing, made, strict=True)}
    await feed.add_vectors(job, page, embedder.id, vectors)
