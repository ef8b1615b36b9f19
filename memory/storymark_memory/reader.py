"""A view as one pass reads it: up to a fixed position, from Redis and through the index."""

from collections.abc import Sequence
from dataclasses import dataclass

from storymark_backends.backends import Backends
from storymark_backends.index import points
from storymark_backends.store.views import Branch, Proof, Spans, View
from storymark_memory import text
from storymark_memory.facts import MOST_FACTS, Chunk
from storymark_memory.ranking import Found
from storymark_memory.search import Sought, search
from storymark_schemas.events import Event
from storymark_schemas.records import AnyRecord, FactRecord, Range, ReflectionRecord

LEAD_IN = 2
HITS = 30
REFLECTED_EVENTS = 100
PAGE = 100
LONGEST_EVENT = 4
"""In chunks. An event is never split, so this is what keeps a prompt within a context."""


@dataclass
class Reader:
    backends: Backends
    view: View
    branch: Branch
    last: int
    proof: Proof
    withheld: set[int]
    """The positions of events that the model's provider refuses."""
    chunk_tokens: int

    @property
    def seen(self) -> Branch:
        """The branch, with room for what this pass has committed since it began."""
        if not self.branch:
            return None
        own = self.view.story
        cut = [s._replace(records=2**53) if s.story == own else s for s in self.branch.cut]
        return self.branch.model_copy(update={"cut": cut})

    async def events(self, within: Range, limit: int, *, from_end: bool = False) -> list[Event]:
        events = await self.backends.store.views.events(self.view, within, limit, from_end=from_end)
        return self._for_prompts(events)

    async def scene(self) -> list[Event]:
        return await self.events((1, self.last), text.SCENE, from_end=True)

    async def fitting(self, within: Range, *, from_end: bool = False) -> tuple[list[Event], bool]:
        """One chunk's worth of events from either end of a range, and whether that is all of it."""
        (first, last), events = within, list[Event]()
        while True:
            page = await self.events((first, last), PAGE, from_end=from_end)
            events = page + events if from_end else events + page
            taken = (text.take_last if from_end else text.take)(events, self.chunk_tokens)
            if len(page) < PAGE or len(taken) < len(events):
                return taken, len(taken) == len(events)
            if from_end:
                last = page[0].position - 1
            else:
                first = page[-1].position + 1

    async def chunk(self, gap: Range, *, from_end: bool = False) -> Chunk:
        events, whole = await self.fitting(gap, from_end=from_end)
        first = gap[0]
        if not events:
            return Chunk(gap, [], [])
        if from_end and not whole:
            first = events[0].position
        lead_in = await self.events((1, first - 1), LEAD_IN, from_end=True)
        return Chunk((first, events[-1].position), events, lead_in)

    async def facts(self, within: Range) -> tuple[Range, list[FactRecord]]:
        """The start of a range, as much as one insight step takes, and its facts."""
        first, last = within
        if len(events := await self.events(within, REFLECTED_EVENTS)) == REFLECTED_EVENTS:
            last = events[-1].position
        while True:
            views = self.backends.store.views
            listed = await views.latest(self.view, "fact", 3 * MOST_FACTS, within=(first, last))
            found = [record for record in listed.records[::-1] if isinstance(record, FactRecord)]
            if first == last or not (listed.next or len(found) > MOST_FACTS):
                return (first, last), found
            too_many = found[MOST_FACTS].position if len(found) > MOST_FACTS else first
            last = (first + last) // 2 if listed.next else max(first, min(last, too_many) - 1)

    async def reflections(self, before: int, limit: int) -> list[ReflectionRecord]:
        views = self.backends.store.views
        listed = await views.latest(self.view, "reflection", limit, within=(1, before))
        return [record for record in listed.records if isinstance(record, ReflectionRecord)]

    async def memories[T](self, ids: Sequence[str], kind: type[T]) -> list[T]:
        return [record for record in await self._memories(ids) if isinstance(record, kind)]

    async def related(self, query: str, *kinds: str) -> list[AnyRecord]:
        """The view's live memories that bear on the query, best first."""
        await self._catch_up()
        where = points.memories_of(self.view, self.seen, *kinds)
        index = self.backends.index
        [found] = await search(index, Sought(index, query), [(where, HITS)], self.last)
        return await self._memories([id for id in found.scores() if found.bears(id)])

    async def search(self, query: str, ranges: Sequence[Range], actors: Sequence[str]) -> Found:
        await self._catch_up()
        places = [
            (points.events_of(self.view, self.seen, within, actors), HITS) for within in ranges
        ]
        index, found = self.backends.index, Found()
        for part in await search(index, Sought(index, query), places, self.last):
            found |= part
        return found

    async def spans(self, within: Range, hits: Sequence[int], reach: int) -> Spans:
        near = await self.backends.store.views.spans(self.view, within, hits, reach)
        self._for_prompts(near.events)
        return near

    def _for_prompts(self, events: list[Event]) -> list[Event]:
        for event in events:
            shown = "…" if event.position in self.withheld else event.text
            event.text = text.clip(shown, LONGEST_EVENT * self.chunk_tokens)
        return events

    async def _memories(self, ids: Sequence[str]) -> list[AnyRecord]:
        return await self.backends.store.views.memories(self.view, ids) if ids else []

    async def _catch_up(self) -> None:
        # A skim must never pass over lines that the index has yet to take in.
        await self.backends.index.follower.follow(self.view.family)
