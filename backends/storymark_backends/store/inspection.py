"""Reads for the inspector, each of a bounded size."""

from collections.abc import Sequence

from pydantic import BaseModel

from storymark_backends.store.connection import Connection
from storymark_backends.store.log import no_such_story
from storymark_backends.store.rows import is_event
from storymark_backends.store.views import Listed, View, past_the_head
from storymark_schemas.events import Event
from storymark_schemas.fields import fold
from storymark_schemas.inspector import CharacterSummary, TimelineEvent
from storymark_schemas.records import AnyRecord

SPAN = 40


class Stretch(BaseModel):
    """The events at some positions in a row."""

    first: int
    last: int
    ended: bool
    events: list[TimelineEvent]


class Inspection:
    def __init__(self, connection: Connection) -> None:
        self._run = connection.run

    async def stretch(
        self,
        story: str,
        names: Sequence[str],
        as_of: int | None,
        *,
        after: int | None = None,
        upto: int | None = None,
    ) -> Stretch:
        """`SPAN` positions: those `after` one, or `upto` one, or else the last."""
        reply = await self._run(
            "timeline",
            story=fold(story),
            names=[fold(name) for name in names],
            as_of=as_of,
            after=after,
            upto=upto,
            span=SPAN,
        )
        if reply is None:
            raise no_such_story(story)
        if "head" in reply:
            raise past_the_head("as_of", story, reply["head"])
        held = set(reply["held"])
        events = [
            TimelineEvent(**entry, witnessed=entry["position"] in held, edited="kind" in entry)
            for entry in reply["entries"]
        ]
        return Stretch(**reply, events=events)

    async def characters(self, story: str, mentioned: Sequence[str]) -> list[CharacterSummary]:
        spelt = {fold(name): name for name in mentioned}
        reply = await self._run("characters", story=fold(story), mentioned=list(spelt))
        if reply is None:
            raise no_such_story(story)
        personas = {entry["character"]: entry["persona"] for entry in reply["personas"]}
        spelt |= {entry["character"]: entry["name"] for entry in reply["personas"]}
        audiences: dict[str, list[list[str]]] = {}
        for name, *audience in reply["views"]:
            if audience:
                audiences.setdefault(name, []).append([spelt.get(n, n) for n in audience])
        return [
            CharacterSummary(
                name=spelt.get(name, name),
                persona=personas.get(name, ""),
                audiences=audiences.get(name, []),
            )
            for name in reply["names"]
        ]

    async def memories(self, view: View, ids: Sequence[str], as_of: int | None) -> list[AnyRecord]:
        return Listed(records=await self._run("trace", view=view, ids=ids, as_of=as_of)).records

    async def events(self, view: View, ids: Sequence[str], as_of: int | None) -> list[Event]:
        """Oldest first, without the ids of pins or of events that are gone."""
        entries = await self._run("trace", view=view, event_ids=ids, as_of=as_of)
        return [Event(**entry) for entry in entries if is_event(entry)]

    async def versions(
        self, view: View, id: str, limit: int, before: str | None, as_of: int | None
    ) -> Listed:
        reply = await self._run("trace", view=view, id=id, limit=limit, before=before, as_of=as_of)
        return Listed(**reply)
