"""What live chat keeps: where a reply starts from, and each history that the proxy follows."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from itertools import batched
from typing import Any, Literal, NamedTuple, cast

from pydantic import BaseModel

from storymark_backends.settings import Settings
from storymark_backends.store.connection import ROOT, Connection
from storymark_backends.store.rows import event_row, new_id, story_ref
from storymark_backends.store.workers import caps
from storymark_schemas.characters import Character
from storymark_schemas.errors import Conflict, TooMany
from storymark_schemas.events import Event, LoggedEvent, NewEvent
from storymark_schemas.fields import fold

MOST_LINES = 5000
MOST_CHATS = 8
DIGEST = 16
CHANGES_AT_ONCE, EVENTS_AT_ONCE, LINES_AT_ONCE = 8, 50, 500

REPLY_SIGN = "r"
"""How a sign starts whose last line is a reply, as in the scripts."""

Kind = Literal["p", "c", "m", "i", "x"]
"""A player's line; a character's, as the app sent it; the model's, by the proxy. Or one whose event
is retracted: an instruction, or any other."""


class Line(NamedTuple):
    """One message of a chat, and its event. Only the event holds the text."""

    digest: str
    kind: Kind
    place: int
    id: str

    def __str__(self) -> str:
        return f"{self.digest}{self.kind}{self.place} {self.id}"

    @classmethod
    def parse(cls, stored: str) -> Line:
        place, _, id = stored[DIGEST + 1 :].partition(" ")
        return cls(stored[:DIGEST], cast(Kind, stored[DIGEST]), int(place), id)


class Change(NamedTuple):
    was: Line
    now: Line
    event: NewEvent | None = None
    """None retracts it."""

    @classmethod
    def retraction(cls, line: Line, kind: Kind = "x") -> Change:
        return cls(line, line._replace(kind=kind))


class New(NamedTuple):
    digest: str
    kind: Kind
    event: NewEvent
    signs: list[str]


@dataclass
class Chat:
    """A history as its app last sent it."""

    story: str
    story_id: str | None = None
    id: str = field(default_factory=new_id)
    version: int = 0
    """0 until it is stored."""
    lines: list[Line] = field(default_factory=list)
    cut: bool = False
    """Whether it has earlier lines than these."""


class Answered(LoggedEvent):
    seen: list[str] | None = None


class Speaker(BaseModel):
    story: str
    character: Character | None = None
    last: Answered | None = None
    version: int | None = None
    """The position of the entry that `last` now reads as."""
    taken: bool = False
    stored: Event | None = None
    capped: str | None = None


class ChatMoved(Conflict):
    """Another request has changed a chat since it was read."""


class Chats:
    def __init__(self, connection: Connection, settings: Settings) -> None:
        self._connection, self._run = connection, connection.run
        self._caps = caps(settings)

    async def speaker(self, story: str, names: Sequence[str], id: str | None = None) -> Speaker:
        folded = [fold(name) for name in names]
        reply = await self._run("speaker", story=fold(story), names=folded, id=id, caps=self._caps)
        return Speaker(**reply)

    async def find(self, signs: Sequence[str]) -> tuple[list[Chat], bool]:
        """The chats that these point to, with no lines yet; and whether a reply's sign does."""
        reply = await self._run("chats", signs=signs, most=MOST_CHATS, caps=self._caps)
        if capped := reply.get("capped"):
            raise TooMany(capped)
        return [Chat(**chat) for chat in reply["chats"]], reply["vouched"]

    async def erased(self, chats: Sequence[Chat], digests: Set[str]) -> set[str]:
        """Those of these digests that any of the chats has in a line whose event is erased."""
        found = set[str]()
        for chat in chats:
            lines = {line.place: line.digest for line in chat.lines if line.digest in digests}
            for places in batched(lines, LINES_AT_ONCE, strict=False):
                erased = await self._run("erased", story=chat.story_id, places=places)
                found.update(lines[place] for place in erased)
        return found

    async def load(self, chat: Chat, latest: int) -> None:
        key, redis = f"{ROOT}story:{chat.story_id}:chat:{chat.id}", self._connection.redis
        with self._connection.translated():
            stored: Any = await redis.lrange(key, -latest, -1)
        chat.lines, chat.cut = [Line.parse(line.decode()) for line in stored], len(stored) == latest

    async def follow(
        self,
        chat: Chat,
        changes: Sequence[Change] = (),
        new: Sequence[New] = (),
        signs: Sequence[str] = (),
    ) -> None:
        """In steps, each of which leaves the chat and its story agreeing with each other."""
        for lines in batched([] if chat.version else chat.lines, LINES_AT_ONCE, strict=False):
            await self._step(chat, lines=[str(line) for line in lines])
        for some in batched(changes, CHANGES_AT_ONCE, strict=False):
            await self._step(chat, changes=[_change_row(change) for change in some])
        now = {change.was: change.now for change in changes}
        chat.lines = [now.get(line, line) for line in chat.lines]
        for batch in batched(new, EVENTS_AT_ONCE, strict=False):
            rows = [event_row(item.event) for item in batch]
            starts = [item.digest + item.kind for item in batch]
            theirs = [sign for item in batch for sign in item.signs]
            head = await self._step(chat, rows=rows, starts=starts, signs=theirs)
            for place, (item, row) in enumerate(
                zip(batch, rows, strict=True), head - len(rows) + 1
            ):
                chat.lines.append(Line(item.digest, item.kind, place, row[0]))
        if signs or not (changes or new):  # Even so, an answer in flight is now overtaken.
            await self._step(chat, signs=signs)

    async def _step(self, chat: Chat, **step: object) -> int:
        reply = await self._run(
            "follow",
            story=story_ref(chat.story),
            story_id=chat.story_id,
            chat=chat.id,
            version=chat.version,
            most_lines=MOST_LINES,
            **{"lines": [], "changes": [], "rows": [], "signs": [], **step},
        )
        if reply is None:
            raise ChatMoved("Other requests keep changing this chat. Send one at a time.")
        chat.story_id, chat.version = reply["story_id"], reply["version"]
        return int(reply["position"])


def _change_row(change: Change) -> dict[str, object]:
    was, now = change.was, change.now
    row: dict[str, object] = {"place": was.place, "was": str(was), "now": str(now)}
    if change.event:
        row["row"] = event_row(change.event.model_copy(update={"id": change.was.id}))
    return row
