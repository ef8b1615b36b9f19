"""The read. It never waits for a model, unless the caller asks to."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Container
from functools import partial

from storymark_backends.backends import Backends
from storymark_backends.index import Index, points
from storymark_backends.store.views import Opened, Remembered
from storymark_memory import ranking
from storymark_memory.ranking import Found
from storymark_memory.render import render
from storymark_memory.search import Sought, search
from storymark_schemas.errors import TooMany, Unavailable
from storymark_schemas.events import Event
from storymark_schemas.recall import Recall, RecallRequest
from storymark_schemas.records import BookmarkRecord, FactRecord, InsightRecord, kind_of

QUOTES = 10
EVENT_HITS = 50
HITS_WITH_NEIGHBOURS = 16
MEMORY_HITS = 30
FOUND = {"pin": 4, "bookmark": 3, "insight": 4, "fact": 10}

# How long a query waits for the index to take in new words: tens of thousands of events' worth.
INDEX_PATIENCE = 1.0

MOST_WAITING = 1000
_waiting = asyncio.Semaphore(MOST_WAITING)


async def recall(backends: Backends, story: str, request: RecallRequest) -> Recall:
    deadline = time.monotonic() + request.wait
    reply = await _recall(backends, story, request, demand=request.as_of is None, deadline=deadline)
    # Work can open again before the next read, as when a fork's parent has new memory to index.
    while reply.pending and request.as_of is None and _may_wait(backends, deadline):
        await _settle(backends, story, [request.character, *request.audience], deadline)
        # One recall buys one pass, however much has happened meanwhile.
        reply = await _recall(backends, story, request, demand=False, deadline=deadline)
        if reply.degraded:  # At a cap, work stays pending and is not waited for.
            break
    return reply


def _may_wait(backends: Backends, deadline: float) -> bool:
    return time.monotonic() < deadline and not backends.stopping.is_set()


async def _settle(backends: Backends, story: str, names: list[str], deadline: float) -> None:
    """Wait until no work is open."""
    if _waiting.locked():
        raise TooMany(f"wait: {MOST_WAITING:,} recalls are waiting already. Ask without it.")
    started = time.monotonic()
    async with _waiting:
        while _may_wait(backends, deadline):
            now = time.monotonic()
            # A tenth of the time so far, so that short waits end promptly and long ones are cheap.
            await asyncio.sleep(min(0.002 + (now - started) / 10, 0.5, deadline - now))
            if not (await backends.store.views.open(story, names)).pending:
                return


async def _recall(
    backends: Backends, story: str, request: RecallRequest, *, demand: bool, deadline: float
) -> Recall:
    names, as_of, views = (
        [request.character, *request.audience],
        request.as_of,
        backends.store.views,
    )
    if request.query and not request.query.isspace():
        query = Sought(backends.index, request.query)
        opened = await views.open(story, names, as_of)
        patience = max(INDEX_PATIENCE, deadline - time.monotonic())
        read = partial(views.recall, story, names, demand=demand, as_of=as_of)
        remembered, reply = await by_search(backends.index, opened, query, read, patience)
    else:
        remembered = await views.recall(story, names, demand=demand, as_of=as_of)
        reply = _reply(remembered, [], [])
    if remembered.wake:
        backends.waker.wake()
    reply.prompt = render(request.character, reply, remembered.before_scene, request.max_tokens)
    return reply


async def by_search(
    index: Index,
    opened: Opened,
    query: Sought,
    read: Callable[[list[int], int, list[str]], Awaitable[Remembered]],
    patience: float | None,
    without: Container[int] = (),
) -> tuple[Remembered, Recall]:
    """The recall has no `prompt` yet, and no quote from the positions that it can do `without`.

    `patience` is how long to wait for the index to catch up; with None, it is taken as it is.
    """
    view, branch = opened.view, opened.branch
    places = [
        (points.events_of(view, branch), EVENT_HITS),
        (points.memories_of(view, branch), MEMORY_HITS),
    ]
    try:
        indexed = patience is None or await index.follower.catch_up(opened, patience)
        events, memories = await search(index, query, places, opened.position)
        failure = index.embedder.failure
    except Unavailable as error:  # All that needs no search is still worth having.
        indexed, events, memories, failure = True, Found(), Found(), str(error)

    scores, found = events.scores(), _best(memories)
    hits = [hit for hit in scores if hit not in without][:HITS_WITH_NEIGHBOURS]
    remembered = await read(hits, ranking.REACH, found)
    remembered.pending |= not indexed
    remembered.degraded = remembered.degraded or failure
    ranked = ranking.rank(query.text, scores, remembered)
    quotes = [event for _, event in ranked if event.position not in without][:QUOTES]
    return remembered, _reply(remembered, quotes, found)


def _reply(remembered: Remembered, quotes: list[Event], found: list[str]) -> Recall:
    rank = {id: place for place, id in enumerate(found)}
    records = sorted(remembered.records, key=lambda record: rank.get(record.id, len(rank)))
    return Recall(
        prompt="",
        bookmarks=[record for record in records if isinstance(record, BookmarkRecord)],
        insights=[record for record in records if isinstance(record, InsightRecord)],
        facts=[record for record in records if isinstance(record, FactRecord)],
        quotes=quotes,
        recent=remembered.recent,
        position=remembered.position,
        behind=remembered.behind,
        pending=remembered.pending,
        degraded=remembered.degraded,
    )


def _best(memories: Found) -> list[str]:
    room, best = dict(FOUND), []
    for id in memories.scores():
        kind = kind_of(id)
        # Selecting a bookmark can cost a model call, so a faint likeness is not enough.
        if room[kind] and (kind != "bookmark" or memories.bears(id)):
            room[kind] -= 1
            best.append(id)
    return best
