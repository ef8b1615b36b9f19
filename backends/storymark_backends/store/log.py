"""Adding to the log, and listing it."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from storymark_backends.store.chats import Speaker
from storymark_backends.store.connection import Connection
from storymark_backends.store.rows import Json, Row, event_row, pin_row, story_ref, to_json
from storymark_schemas.characters import MOST_DECLARED, MOST_MEMBERS, Declaration, NewPersona
from storymark_schemas.errors import Conflict, Fault, InvalidInput, NotFound
from storymark_schemas.events import Appended, LoggedEvent, NewEvent
from storymark_schemas.export import PinLine
from storymark_schemas.fields import fold
from storymark_schemas.pins import Pin
from storymark_schemas.records import memory_id

PAGE = 125

_TAKEN = {
    "event": "{id!r} is the id of an entry with other content",
    "retracted": "{id!r} is the id of a retracted entry with other content",
}


class Log:
    def __init__(self, connection: Connection) -> None:
        self._run = connection.run

    async def append(self, story: str, events: Sequence[NewEvent]) -> Appended:
        return await self._append(story, "events", [event_row(event) for event in events])

    async def append_reply(self, story: str, reply: NewEvent, speaker: Speaker) -> Appended:
        place = speaker.last.position if speaker.last else 0
        answers = {"story": speaker.story, "place": place, "version": speaker.version}
        return await self._append(story, "events", [event_row(reply)], answers)

    async def pin(self, story: str, pins: Sequence[PinLine]) -> Appended:
        return await self._append(story, "pins", [pin_row(pin) for pin in pins])

    async def events(self, story: str, after: int, limit: int) -> list[LoggedEvent]:
        return [LoggedEvent(**entry) for entry in await self._list(story, after, limit)]

    async def pins(self, story: str, after: int, limit: int) -> list[Pin]:
        entries = await self._list(story, after, limit, pins=True)
        return [Pin(**entry, character=entry.get("of")) for entry in entries]

    async def as_logged(self, story: str, after: int = 0) -> AsyncIterator[list[Json]]:
        """Every entry after a position, revised or not, a page at a time."""
        async for entries in self._pages(story, after, PAGE, raw=True):
            yield entries

    async def set_persona(self, story: str, name: str, persona: NewPersona) -> int:
        aliases, groups = persona.aliases, persona.groups
        reply = await self._run(
            "persona",
            story=story_ref(story),
            name=fold(name),
            shown=name,
            **persona.model_dump(),
            folded_aliases=aliases and [fold(alias) for alias in aliases],
            folded_groups=groups and [fold(group) for group in groups],
            most_members=MOST_MEMBERS,
        )
        match reply:
            case {"alias_of": owner}:
                raise Conflict(f"{name!r} is an alias of {owner!r}. Use that name here.")
            case {"is_group": _}:
                raise Conflict(f"{name!r} is a group in this story. Give its members personas.")
            case {"alias_taken": index} if aliases:
                raise Conflict(
                    f"aliases: {aliases[index]!r} already stands for another character or group "
                    "in this story. Give an alias before any event names it as a witness."
                )
            case {"group_taken": index} if groups:
                raise Conflict(f"groups: {groups[index]!r} is a character. Choose another name.")
            case {"group_full": index} if groups:
                raise InvalidInput(
                    f"groups: {groups[index]!r} already has {MOST_MEMBERS:,} members, the limit."
                )
        return int(reply["position"])

    async def declare(self, story: str, name: str, declaration: Declaration) -> tuple[str, int]:
        """Returns the bookmark's id, and the story's last position."""
        body = declaration_entry(declaration)
        position = await self._run(
            "declare",
            story=story_ref(story),
            name=fold(name),
            id=body["id"],
            body=to_json(body),
            most=MOST_DECLARED,
        )
        if position is None:
            raise InvalidInput(f"{name} already has {MOST_DECLARED} declared bookmarks, the limit.")
        return body["id"], position

    async def _append(
        self, story: str, field: str, rows: Sequence[Row], answers: Json | None = None
    ) -> Appended:
        ids = [row[0] for row in rows]
        reply = await self._run("append", story=story_ref(story), rows=rows, answers=answers)
        if reply is None:
            raise Conflict("What this answers has been changed or deleted, so it is not stored.")
        if faults := [
            Fault(field=f"{field}[{n - 1}].id", message=_TAKEN[state].format(id=ids[n - 1]))
            for n, state in reply.get("conflicts", ())
        ]:
            first = faults[0]
            raise Conflict(f"{first.field}: {first.message}. Give this one a new id.", faults)
        return Appended(ids=ids, **reply)

    async def _list(self, story: str, after: int, limit: int, **options: bool) -> list[Json]:
        # What is no event, or is gone, must not shorten a page: a short page means the end.
        found: list[Json] = []
        async for entries in self._pages(story, after, min(limit + 20, PAGE), **options):
            found += entries
            if len(found) >= limit:
                break
        return found[:limit]

    async def _pages(
        self, story: str, after: int, size: int, **options: bool
    ) -> AsyncIterator[list[Json]]:
        id = None
        while True:
            page: Any = await self._run(
                "page", story=fold(story), after=after, limit=size, **options
            )
            if page is None or page["id"] != (id := id or page["id"]):
                raise no_such_story(story)
            yield page["entries"]
            if page["ended"]:
                return
            after = page["reached"]


def declaration_entry(declaration: Declaration) -> Json:
    id = memory_id("bookmark", declaration.question)
    return {"kind": "declaration", "id": id, **declaration.model_dump(exclude={"kind"})}


def no_such_story(name: str) -> NotFound:
    return NotFound(f"There is no story named {name!r}.")
