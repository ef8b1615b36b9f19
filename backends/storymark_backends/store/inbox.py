"""The inbox: a Redis stream that producers add events to without going through the API."""

from typing import Any

from pydantic import ValidationError

from storymark_backends.store.connection import ROOT, Connection
from storymark_backends.store.log import event_row, story_ref
from storymark_schemas.errors import InvalidInput
from storymark_schemas.events import InboxEvent
from storymark_schemas.fields import fold

INBOX = ROOT + "inbox"
BATCH = 200
BLOCK_MS = 2000


class Inbox:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def move(self) -> None:
        """Wait a moment for entries, and move the oldest into their stories."""
        with self._connection.translated():
            # Moved entries are deleted, so the stream's start is always the next one.
            reply: Any = await self._connection.redis.xread({INBOX: "0"}, BATCH, BLOCK_MS)
        if not reply:
            return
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
                batches[fold(story)] = {"story": story_ref(story), "entries": [], "events": []}
            batch = batches[fold(story)]
            batch["entries"].append(entry.decode())
            batch["events"].append(event_row(event))
        await self._connection.run("inbox", batches=list(batches.values()), bad=bad)


def _parse(fields: dict[bytes, bytes]) -> InboxEvent:
    if set(fields) != {b"event"}:
        # A `witnesses` field beside the event must not be dropped: that would tell everyone.
        raise InvalidInput("An entry must have one field, `event`, that holds the event as JSON.")
    try:
        return InboxEvent.model_validate_json(fields[b"event"])
    except ValidationError as error:
        raise InvalidInput.of(error.errors()) from error
