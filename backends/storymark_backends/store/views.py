"""Reading a view: for a recall, and for a pass."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel, TypeAdapter

from storymark_backends.store.connection import Connection
from storymark_schemas.characters import Character, Declaration
from storymark_schemas.events import Event
from storymark_schemas.fields import fold
from storymark_schemas.records import AnyRecord, FocusRecord, Range

_EVENTS = TypeAdapter(list[Event])
_RECORDS = TypeAdapter(list[AnyRecord])


@dataclass(frozen=True)
class View:
    story: str
    """The story's id; empty if there is no such story."""
    key: str
    names: list[str]
    """The character and then the audience, folded, with aliases resolved."""


class Opened(BaseModel):
    view: View
    position: int
    tip: str
    """The last entry of the story's feed."""
    pending: bool


class Spans(BaseModel):
    """Search hits that are in the view, each amid its neighbours there."""

    spans: list[tuple[int, list[int]]]
    events: list[Event]


class Remembered(Spans):
    position: int
    recent: list[Event]
    before_scene: int
    """The position of the view's last event before `recent`."""
    records: list[AnyRecord]
    behind: int
    pending: bool
    degraded: str | None = None
    wake: bool


class Backlog(BaseModel):
    events: int
    uncovered: int
    mean_bytes: float
    unreflected: int
    has_persona: bool
    wake: bool


class DeclaredBookmark(Declaration, extra="ignore"):
    id: str


class PassState(BaseModel):
    character: Character
    declared: list[DeclaredBookmark]
    focus: FocusRecord | None
    selected: list[str]
    covered: list[Range]
    failed: list[Range]
    """Longest ago first."""
    last: int
    """The position of the view's last event."""
    changed: int
    """The same, or of a later persona or declaration."""
    moved: bool
    """Whether that is later than the last pass."""
    recalled: bool
    """Whether a recall has found that so."""
    whole: bool
    """Whether `sync` asked for all of the view."""
    withheld: set[int]
    proof: str


class Views:
    def __init__(self, connection: Connection) -> None:
        self._run = connection.run

    async def open(self, story: str, names: Sequence[str]) -> Opened:
        """`names` is the character and then the audience, here and below."""
        return Opened(**await self._run("open", story=fold(story), names=_folded(names)))

    async def recall(
        self,
        story: str,
        names: Sequence[str],
        hits: Sequence[int] = (),
        reach: int = 0,
        found: Sequence[str] = (),
        *,
        demand: bool,
    ) -> Remembered:
        reply = await self._run(
            "recall",
            story=fold(story),
            names=_folded(names),
            shown=names[0],
            hits=hits,
            reach=reach,
            found=found,
            demand=demand,
        )
        return Remembered.model_validate(reply)

    async def backlog(self, story: str, names: Sequence[str], *, queue: bool) -> Backlog:
        reply = await self._run(
            "backlog", story=fold(story), names=_folded(names), shown=names[0], queue=queue
        )
        return Backlog(**reply)

    async def load(self, view: View) -> PassState:
        return PassState(**await self._run("load", view=view))

    async def events(
        self, view: View, within: Range, limit: int, *, from_end: bool = False
    ) -> list[Event]:
        first, last = within
        reply = await self._run(
            "read", view=view, first=first, last=last, limit=limit, from_end=from_end
        )
        return _EVENTS.validate_python(reply)

    async def spans(self, view: View, within: Range, hits: Sequence[int], reach: int) -> Spans:
        first, last = within
        reply = await self._run("read", view=view, first=first, last=last, hits=hits, reach=reach)
        return Spans(**reply)

    async def memories(self, view: View, ids: Sequence[str]) -> list[AnyRecord]:
        return _RECORDS.validate_python(await self._run("read", view=view, ids=ids))


def _folded(names: Sequence[str]) -> list[str]:
    return [fold(name) for name in names]
