"""The inbox: a Redis stream that producers add events to without going through the API."""

from collections.abc import Callable
from typing import Any, Literal

import orjson
from pydantic import ValidationError

from storymark_backends.store.connection import ROOT, Connection
from storymark_backends.store.rows import Json, event_row, story_ref
from storymark_schemas.errors import InvalidInput
from storymark_schemas.events import InboxEvent
from storymark_schemas.fields import fold

INBOX = ROOT + "inbox"
DEAD_LETTERS = INBOX + ":dead"
BATCH = 100
BLOCK_MS = 2000


class Inbox:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def move(self) -> Literal[True]:
        """Wait a moment for entries, and move the oldest into their stories. It needs no pause."""
        with self._connection.translated():
            # Moved entries are deleted, so the stream's start is always the next one.
            reply: Any = await self._connection.redis.xread({INBOX: "0"}, BATCH, BLOCK_MS)
        if not reply:
            return True
        batches: dict[str, dict[str, Any]] = {}
        bad = []
        for entry, fields in reply[0][1]:
            try:
                event = _parse(fields)
            except InvalidInput as error:
                bad.append((entry.decode(), str(error)))
                continue
            story = event.story
            if fold(story) not in batches:
                batches[fold(story)] = {"story": story_ref(story), "entries": [], "rows": []}
            batch = batches[fold(story)]
            batch["entries"].append(entry.decode())
            batch["rows"].append(event_row(event))
        await self._connection.run("inbox", batches=list(batches.values()), bad=bad)
        return True

    async def drop_dead_letters(self, story: str, about: Callable[[Json], bool]) -> None:
        """A refused entry can hold the very text that is being erased."""
        redis: Any = self._connection.redis
        start = b"-"
        with self._connection.translated():
            while letters := await redis.xrange(DEAD_LETTERS, start, count=BATCH):
                events = {id: _lenient(fields.get(b"event", b"")) for id, fields in letters}
                if ids := [
                    id
                    for id, event in events.items()
                    if fold(str(event.get("story"))) == fold(story) and about(event)
                ]:
                    await redis.xdel(DEAD_LETTERS, *ids)
                start = b"(" + letters[-1][0]


def _lenient(text: bytes) -> Json:
    try:
        event = orjson.loads(text)
    except orjson.JSONDecodeError:
        return {}
    return event if isinstance(event, dict) else {}


def _parse(fields: dict[bytes, bytes]) -> InboxEvent:
    if set(fields) != {b"event"}:
        # A `witnesses` field beside the event must not be dropped: that would tell everyone.
        raise InvalidInput("An entry must have one field, `event`, that holds the event as JSON.")
    try:
        return InboxEvent.model_validate_json(fields[b"event"])
    except ValidationError as error:
        raise InvalidInput.of(error.errors()) from error
