"""The log: events, personas and declared bookmarks."""

import secrets
from collections.abc import Sequence
from typing import Any

import orjson

from storymark_backends.store.connection import Connection
from storymark_schemas.characters import MOST_DECLARED, Declaration, NewPersona
from storymark_schemas.errors import Conflict, Fault, InvalidInput, NotFound
from storymark_schemas.events import Appended, LoggedEvent, NewEvent
from storymark_schemas.fields import fold
from storymark_schemas.records import memory_id

_FIELDS = tuple(NewEvent.model_fields)


class Log:
    def __init__(self, connection: Connection) -> None:
        self._run = connection.run

    async def append(self, story: str, events: Sequence[NewEvent]) -> Appended:
        rows = [event_row(event) for event in events]
        ids = [row[0] for row in rows]
        reply = await self._run("append", story=story_ref(story), events=rows)
        if (index := reply.get("conflict")) is not None:
            fault = Fault(
                field=f"events[{index}].id",
                message=f"{ids[index]!r} is the id of an event with other content",
            )
            raise Conflict(f"{fault.field}: {fault.message}. Give this one a new id.", [fault])
        return Appended(ids=ids, **reply)

    async def events(self, story: str, after: int, limit: int) -> list[LoggedEvent]:
        events: list[LoggedEvent] = []
        # Entries that are no events must not shorten a page: a short page means the end.
        while (missing := limit - len(events)) > 0:
            entries = await self._run("page", story=fold(story), after=after, limit=missing)
            if entries is None:
                raise no_such_story(story)
            events += [LoggedEvent(**entry) for entry in entries if is_event(entry)]
            if len(entries) < missing:
                break
            after += missing
        return events

    async def set_persona(self, story: str, name: str, persona: NewPersona) -> int:
        aliases = persona.aliases or []
        reply = await self._run(
            "persona",
            story=story_ref(story),
            name=fold(name),
            body=_json({"kind": "persona", "name": name, "persona": persona.persona}),
            aliases=persona.aliases,
            folded=[fold(alias) for alias in aliases],
        )
        if "alias_of" in reply:
            raise Conflict(f"{name!r} is an alias of {reply['alias_of']!r}. Use that name here.")
        if "taken" in reply:
            raise Conflict(
                f"aliases: {aliases[reply['taken']]!r} already stands for another "
                "character in this story. Give an alias before any event names it as a witness."
            )
        return int(reply["position"])

    async def declare(self, story: str, name: str, declaration: Declaration) -> tuple[str, int]:
        """Returns the bookmark's id, and the story's last position."""
        id = memory_id("bookmark", declaration.question)
        body = _json({"kind": "declaration", "id": id, **declaration.model_dump()})
        position = await self._run(
            "declare", story=story_ref(story), name=fold(name), id=id, body=body, most=MOST_DECLARED
        )
        if position is None:
            raise InvalidInput(f"{name} already has {MOST_DECLARED} declared bookmarks, the limit.")
        return id, position


def story_ref(name: str) -> dict[str, str]:
    """How a write names its story, with the id that it gets if it is new."""
    return {"name": name, "folded": fold(name), "new_id": secrets.token_hex(8)}


def event_row(event: NewEvent) -> tuple[str, str, str, list[str] | None, int]:
    """An event as `entries.lua` takes it."""
    body = {name: value for name in _FIELDS if (value := getattr(event, name)) is not None}
    id = body["id"] = event.id or secrets.token_hex(8)
    return id, event.fingerprint(), _json(body), event.seen_by(), len(event.text.encode())


def is_event(entry: dict[str, Any]) -> bool:
    """Events are nearly all of a log, so only the other entries spend bytes on a `kind`."""
    return "kind" not in entry


def no_such_story(name: str) -> NotFound:
    return NotFound(f"There is no story named {name!r}. Appending an event starts one.")


def _json(body: dict[str, Any]) -> str:
    return orjson.dumps(body).decode()
