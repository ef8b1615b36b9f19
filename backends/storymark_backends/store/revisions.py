"""Changing what the log says: edits, retractions, erasures and rebuilds."""

from collections.abc import Sequence
from typing import Any, Literal

from storymark_backends.store.connection import Connection
from storymark_backends.store.inbox import Inbox
from storymark_backends.store.log import Log, no_such_story
from storymark_backends.store.rows import event_row, is_event
from storymark_backends.store.views import Views
from storymark_schemas.errors import Conflict, InvalidInput, NotFound
from storymark_schemas.events import Edit, Erased, NewEvent
from storymark_schemas.fields import fold

What = Literal["event", "pin"]

ERASE_BATCH = 5


class Revisions:
    """Each method returns the story's last position. Doing the same again adds no entry."""

    def __init__(self, connection: Connection, log: Log, views: Views, inbox: Inbox) -> None:
        self._run = connection.run
        self._log = log
        self._views = views
        self._inbox = inbox

    async def edit(self, story: str, id: str, edit: Edit) -> int:
        if edit.id not in (None, id):
            raise InvalidInput("id: an event's id cannot change. Retract it, and append another.")
        while True:
            found = await self._find(story, id, "event")
            if "entry" not in found:
                raise NotFound(f"The event {id!r} is retracted or erased. Append a new one.")
            fields = {k: v for k, v in found["entry"].items() if k in NewEvent.model_fields}
            before = NewEvent(**fields)
            after = before.model_copy(update=edit.model_dump(exclude_unset=True, exclude={"id"}))
            if after.fingerprint() == before.fingerprint():
                return int(found["head"])
            changed = after.seen_by() != before.seen_by()
            if position := await self._revise(
                story, id, found, row=event_row(after), changed=changed
            ):
                return position

    async def retract(self, story: str, id: str, what: What) -> int:
        while "entry" in (found := await self._find(story, id, what)):
            if position := await self._revise(story, id, found):
                return position
        return int(found["head"])

    async def erase(self, story: str, id: str, what: What) -> int:
        await self._find(story, id, what)
        position = await self._erase(story, [id])
        await self._inbox.drop_dead_letters(story, lambda event: str(event.get("id")) == id)
        return position

    async def erase_actor(self, story: str, actor: str) -> Erased:
        """Reads the whole log: an index by actor would slow every append, for a rare call."""
        character = (await self._views.open(story, [actor])).view.names[0]
        names, by_actor = {character, fold(actor)}, dict[str, dict[str, None]]()
        async for entries in self._log.as_logged(story):
            for entry in entries:
                if is_event(entry) and "actor" in entry:
                    by_actor.setdefault(fold(entry["actor"]), {})[entry["id"]] = None
                elif entry.get("kind") == "persona" and entry["character"] == character:
                    aliases = entry["folded_aliases"]
                    names = {character, fold(actor), *aliases}
        ids = list({id: None for name in names for id in by_actor.get(name, ())})
        position = await self._erase(story, ids)
        await self._inbox.drop_dead_letters(story, lambda e: fold(str(e.get("actor"))) in names)
        return Erased(position=position, events=len(ids))

    async def rebuild(self, story: str, name: str, *, everything: bool) -> int:
        only = None if everything else "insight"
        position = await self._run("rebuild", story=fold(story), name=fold(name), only=only)
        if position is None:
            raise no_such_story(story)
        return int(position)

    async def _find(self, story: str, id: str, what: What) -> dict[str, Any]:
        found: dict[str, Any] | None = await self._run("entry", story=fold(story), id=id)
        if found is None:
            raise no_such_story(story)
        if "place" not in found or found.get("kind", "event") not in (what, "erased"):
            raise NotFound(f"{story} has no {what} with the id {id!r}. Its {what}s list theirs.")
        return found

    async def _revise(
        self, story: str, id: str, found: dict[str, Any], **edit: object
    ) -> int | None:
        """None if it has been revised since it was found."""
        position: int | None = await self._run(
            "revise",
            story=fold(story),
            id=id,
            place=found["place"],
            version=found["version"],
            **edit,
        )
        return position

    async def _erase(self, story: str, ids: Sequence[str]) -> int:
        batches = [ids[i : i + ERASE_BATCH] for i in range(0, len(ids), ERASE_BATCH)] or [[]]
        # All are checked first, so that a refusal changes nothing.
        for check in (True, False) if len(batches) > 1 else (False,):
            for batch in batches:
                reply = await self._run("erase", story=fold(story), ids=batch, check=check)
                if reply is None:
                    raise no_such_story(story)
                if parent := reply.get("parent"):
                    raise Conflict(
                        f"{reply['id']!r} belongs to {parent}, which {story} was forked from. "
                        "Erase it there, which reaches every fork, or retract it here."
                    )
        return int(reply["position"])
