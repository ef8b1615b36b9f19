"""Hybrid search: by words and by meaning."""

import asyncio
from collections.abc import Sequence

from storymark_backends.index import Index, embedder, words
from storymark_backends.index.adapter import Hits, Query, Where
from storymark_memory.ranking import Found

# The embedder reads no further than this, and a longer query only blurs the words.
QUERY_CHARACTERS = 2000
# A name is rare among all stories but says little within its own, so words are weighed by their
# story alone; and by only this many of its latest events, since counting them takes time.
CORPUS = 2000


class Sought:
    """A query. Its vector is worked out from now on, beside whatever else is to be done."""

    def __init__(self, index: Index, text: str, gist: str | None = None) -> None:
        """A `gist` is embedded in its place."""
        self.text = text[-QUERY_CHARACTERS:]
        embedding = index.embedder.query(gist or self.text)
        self.vector = asyncio.Task(embedding, loop=asyncio.get_running_loop(), eager_start=True)


async def search(
    index: Index, query: Sought, places: Sequence[tuple[Where, int]], position: int
) -> list[Found]:
    """What each of `places` holds for the query, up to the limit that comes with it."""
    first = places[0][0]
    corpus = Where(first.family, first.branch, within=(position - CORPUS, position))

    async def by(way: words.Words | list[float]) -> list[Hits]:
        return await index.adapter.search([Query(way, *place, corpus) for place in places])

    ways: dict[str, list[Hits]] = {}
    if (sparse := words.of_query(query.text)).indices:
        ways["words"] = await by(sparse)
    if vector := await query.vector:
        ways["meaning"] = await by(embedder.unpack(vector))
    return [_found({way: hits[n] for way, hits in ways.items()}) for n in range(len(places))]


def _found(hits: dict[str, Hits]) -> Found:
    # Of several versions, the best counts.
    scores = {way: {hit["ref"]: score for hit, score in found[::-1]} for way, found in hits.items()}
    unembedded = {hit["ref"] for hit, _ in hits.get("words", []) if not hit["embedded"]}
    return Found(**scores, unembedded=unembedded)
