"""Reading a view: for a recall, and for a pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, TypeAdapter

from storymark_backends.logs import request_id
from storymark_backends.store.connection import Connection
from storymark_backends.store.rows import pinned_record
from storymark_schemas.characters import Character, Declaration
from storymark_schemas.errors import HandBack, InvalidInput
from storymark_schemas.events import Event
from storymark_schemas.fields import fold
from storymark_schemas.records import AnyRecord, FocusRecord, Range

HITS_AT_ONCE = 16

Covering = Literal["chunk", "reflection"]
Whole = Literal["all", "insights"]
Unread = tuple[Covering, int, int]
"""A range that is still to be read, for facts or for insights."""


def _with_pins(found: list[dict[str, Any]]) -> list[dict[str, Any]]:
    def record(item: dict[str, Any]) -> dict[str, Any]:
        return (
            pinned_record(item["id"], item["pin"]) if item["pin"] else {"kind": "forgotten", **item}
        )

    return [record(item) if "pin" in item else item for item in found]


Records = Annotated[list[AnyRecord], BeforeValidator(_with_pins)]

_EVENTS = TypeAdapter(list[Event])
_RECORDS: TypeAdapter[list[AnyRecord]] = TypeAdapter(Records)


@dataclass(frozen=True)
class View:
    story: str
    """The story's id; empty if there is no such story."""
    family: str
    key: str
    names: list[str]
    """The character and then the audience, folded, with aliases resolved."""


class Segment(NamedTuple):
    """The part of one story's writing that another, or the same one, can see."""

    story: str
    head: int
    records: int


class Lineage(BaseModel):
    """The points that a story can see: those of some stories up to a cut, and of others all."""

    cut: list[Segment]
    whole: list[str]


Branch = Lineage | None
"""None where a story can see all of its family's points."""


class Proof(BaseModel):
    """How much a pass knows of, which a commit checks."""

    feed: str
    position: int
    erasures: int


class Opened(BaseModel):
    view: View
    branch: Branch
    position: int
    tip: str
    """The last entry of the family's feed."""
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
    records: Records
    behind: int
    pending: bool
    degraded: str | None = None
    wake: bool


class Backlog(BaseModel):
    events: int
    uncovered: int
    mean_bytes: float
    unreflected: int
    """Events whose facts await the insight step."""
    has_persona: bool
    wake: bool


class DeclaredBookmark(Declaration, extra="ignore"):
    id: str


class SetAside(BaseModel):
    """A step that has used up its tries, or several in a row."""

    step: str
    cause: str
    changed: int | None = None
    """The view's `changed` at the time."""
    unread: Unread | None = None
    withheld: int | None = None
    """The position of a line that the provider refuses, which no prompt may show."""
    in_a_row: int = 1
    last_try: bool = False
    """Whether it has the one try left that is kept for when the model is seen to work."""


class PassState(BaseModel):
    character: Character
    declared: list[DeclaredBookmark]
    focus: FocusRecord | None
    selected: list[str]
    covered: list[Range]
    reflected: list[Range]
    set_aside: list[SetAside]
    redo: list[Unread] | None
    """What was set aside, if a retry has been asked for."""
    last: int
    """The position of the view's last event."""
    changed: int
    """The same, or of a later revision, persona or declaration."""
    moved: bool
    """Whether that is later than the last pass."""
    recalled: bool
    """Whether a recall has found that so."""
    whole: Whole | None = None
    """What `sync` or a rebuild asked for, beyond one pass."""
    proof: Proof
    branch: Branch


class Listed(BaseModel):
    records: Records
    next: str | None = None


class Views:
    def __init__(self, connection: Connection) -> None:
        self._run = connection.run

    async def open(self, story: str, names: Sequence[str], as_of: int | None = None) -> Opened:
        """`names` is the character and then the audience, here and below."""
        reply = await self._run("open", story=fold(story), names=_folded(names), as_of=as_of)
        return Opened(**reply)

    async def recall(
        self,
        story: str,
        names: Sequence[str],
        hits: Sequence[int] = (),
        reach: int = 0,
        found: Sequence[str] = (),
        *,
        demand: bool,
        as_of: int | None,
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
            request=request_id.get(),
            as_of=as_of,
        )
        if "head" in reply:
            raise past_the_head("as_of", story, reply["head"])
        return Remembered.model_validate(reply)

    async def backlog(
        self, story: str, names: Sequence[str], queue: Whole | None = None
    ) -> Backlog:
        reply = await self._run(
            "backlog",
            story=fold(story),
            names=_folded(names),
            shown=names[0],
            queue=queue,
            request=request_id.get(),
        )
        return Backlog(**reply)

    async def load(self, view: View) -> PassState:
        if (reply := await self._run("load", view=view)) is None:
            raise HandBack("The story has been deleted.")
        return PassState(**reply)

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
        spans, events = [], dict[int, Any]()
        for some in batched(hits, HITS_AT_ONCE, strict=False):
            part = await self._run(
                "read", view=view, first=first, last=last, hits=some, reach=reach
            )
            spans += part["spans"]
            events |= {event["position"]: event for event in part["events"]}
        return Spans(spans=spans, events=list(events.values()))

    async def memories(self, view: View, ids: Sequence[str]) -> list[AnyRecord]:
        return _RECORDS.validate_python(await self._run("read", view=view, ids=ids))

    async def declaration(self, view: View, id: str) -> DeclaredBookmark | None:
        found = await self._run("read", view=view, declaration=id)
        return DeclaredBookmark(**found) if found else None

    async def written_at(self, view: View, events: Sequence[str]) -> list[int]:
        """For each event's id, its position or that of its last edit."""
        return list(await self._run("read", view=view, event_ids=events))

    async def latest(
        self,
        view: View,
        kind: str,
        limit: int,
        before: str | None = None,
        within: Range | None = None,
        as_of: int | None = None,
    ) -> Listed:
        """The live ones among `limit` versions of one kind of record, or of `pins` or `sets`."""
        first, last = within or (None, None)
        reply = await self._run(
            "list",
            view=view,
            kind=kind,
            limit=limit,
            before=before,
            first=first,
            last=last,
            as_of=as_of,
        )
        return Listed(**reply)


def past_the_head(field: str, story: str, head: int) -> InvalidInput:
    return InvalidInput(f"{field}: {story} ends at position {head}.")


def _folded(names: Sequence[str]) -> list[str]:
    return [fold(name) for name in names]
