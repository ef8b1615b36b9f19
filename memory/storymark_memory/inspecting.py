"""Looking at a story and its memory. Nothing here leaves a demand, or grows with the story."""

import re
from collections.abc import Sequence

from storymark_backends.store import Store
from storymark_backends.store.inspection import Inspection
from storymark_memory.listing import KINDS, view_at
from storymark_schemas.errors import InvalidInput, NotFound
from storymark_schemas.inspector import Characters, Glance, Timeline, TimelineEvent, Trace
from storymark_schemas.records import (
    AnyRecord,
    BookmarkRecord,
    FactRecord,
    InsightRecord,
    MemoryRecord,
)

REACH = 50
PAGE = 25
MOST_MENTIONED = 60
MOST_CITED = 100

# Retractions and old versions can lie between what is shown in any number. A read gives up after
# so many scripts, and says where to go on.
MOST_STRETCHES = 30
MOST_PAGES = 6

_CURSOR = re.compile(rf"({'|'.join(KINDS)})\.([\w-]+)", re.ASCII)


async def timeline(
    store: Store, story: str, names: Sequence[str], around: int | None, as_of: int | None
) -> Timeline:
    """At least `REACH` events on each side of a position, or else before the end."""
    read = Inspection(store.connection).stretch
    low = high = await read(story, names, as_of, upto=around)
    before, after = low.events, list[TimelineEvent]()
    for _ in range(MOST_STRETCHES):
        if len(before) < REACH and low.first > 1:
            low = await read(story, names, as_of, upto=low.first - 1)
            before = low.events + before
        if len(after) < REACH and not high.ended:
            high = await read(story, names, as_of, after=high.last)
            after += high.events
    return Timeline(
        events=before + after,
        earlier=low.first - 1 or None,
        later=None if high.ended else high.last + 1,
    )


async def characters(store: Store, story: str) -> Characters:
    events = reversed((await timeline(store, story, [], None, None)).events)
    names = dict.fromkeys(n for e in events for n in (e.actor, *(e.witnesses or ())) if n)
    found = await Inspection(store.connection).characters(story, list(names)[:MOST_MENTIONED])
    return Characters(characters=found)


async def glance(
    store: Store, story: str, names: Sequence[str], after: Sequence[str], as_of: int | None
) -> Glance:
    cursors = dict(map(_cursor, after))
    view = await view_at(store, story, names, as_of)
    remembered = await store.views.recall(story, names, demand=False, as_of=as_of)
    records: list[AnyRecord] = []
    next = {}
    for kind in KINDS:
        before, enough = cursors.get(kind), len(records) + PAGE
        for _ in range(MOST_PAGES):
            listed = await store.views.latest(view, kind, PAGE, before, as_of=as_of)
            records += listed.records
            if not (before := listed.next) or len(records) >= enough:
                break
        if before:
            next[kind] = f"{kind}.{before}"
    if not cursors.keys() & {"sets", "bookmark"}:
        # A question that is set every turn would crowd the others out of the first page.
        records += [r for r in remembered.records if isinstance(r, BookmarkRecord)]
    by_id = {record.id: record for record in records if isinstance(record, MemoryRecord)}
    found = sorted(by_id.values(), key=lambda memory: not memory.pinned)
    bookmarks = [memory for memory in found if isinstance(memory, BookmarkRecord)]
    return Glance(
        # Those that share a pass are committed in any order, and must not swap places each time.
        bookmarks=sorted(bookmarks, key=lambda b: (not b.pinned, -b.synced_to, b.question)),
        insights=[memory for memory in found if isinstance(memory, InsightRecord)],
        facts=[memory for memory in found if isinstance(memory, FactRecord)],
        next=next,
        recent=remembered.recent,
        behind=remembered.behind,
        pending=remembered.pending,
    )


async def trace(
    store: Store, story: str, names: Sequence[str], id: str, after: str | None, as_of: int | None
) -> Trace:
    inspection, view = Inspection(store.connection), await view_at(store, story, names, as_of)
    match await inspection.memories(view, [id], as_of):
        case [BookmarkRecord() | FactRecord() | InsightRecord() as memory]:
            found = Trace(facts=[], events=[], versions=[], next=None)
        case _:
            raise NotFound(f"{names[0]} has no memory with the id {id!r}, with this audience.")
    if isinstance(memory, InsightRecord):
        facts = await inspection.memories(view, memory.facts, as_of)
        found.facts = [fact for fact in facts if isinstance(fact, FactRecord)]
    if isinstance(memory, BookmarkRecord):
        listed = await inspection.versions(view, id, PAGE, after, as_of)
        found.versions = [v for v in listed.records if isinstance(v, BookmarkRecord)]
        found.next = listed.next
    cites = dict.fromkeys(cite for cited in (memory, *found.facts) for cite in cited.cites)
    found.events = await inspection.events(view, list(cites)[:MOST_CITED], as_of)
    return found


def _cursor(after: str) -> tuple[str, str]:
    if not (cursor := _CURSOR.fullmatch(after)):
        raise InvalidInput("after: give a value from the `next` of the page before.")
    return cursor[1], cursor[2]
