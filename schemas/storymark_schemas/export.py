"""The export format, version 1: JSONL. A header, the log from position 1 on, the records, an end.

Each entry's position is its place among the entries. Erased text is in none of it.
"""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, TypeAdapter, model_validator

from storymark_schemas.characters import BookmarkType, Declaration
from storymark_schemas.events import NewEvent, Witnesses
from storymark_schemas.fields import Name, Position, Question, Request, Text
from storymark_schemas.records import Derived, kind_of

VERSION = 1
LONGEST_LINE = 4 * 2**20

_MEMORY_ID = r"^[a-z]+(-[0-9a-f]{1,20})?$"
MemoryId = Annotated[str, Field(pattern=_MEMORY_ID)]
Folded = Annotated[str, Field(min_length=1, max_length=4000)]
"""A name as it is compared, with any alias resolved."""
Seen = list[Folded] | None
"""Everyone who witnessed an entry, with groups as they were then. Null is everyone."""


class Header(Request):
    storymark_export: int
    story: str
    position: Position


class EventLine(NewEvent):
    kind: Literal["event"] = "event"
    id: Name
    seen: Seen = None

    @model_validator(mode="after")
    def _is_no_less_private(self) -> Self:
        if (self.seen is None) != (self.witnesses is None):
            raise ValueError("`seen` and `witnesses` go together")
        return self


class EditLine(EventLine):
    kind: Literal["edit"] = "edit"  # type: ignore[assignment]
    target: Position = Field(ge=1)


class RetractionLine(Request):
    kind: Literal["retraction"] = "retraction"
    target: Position = Field(ge=1)


class ErasedLine(Request):
    """Keeps the position of an erased entry, and the id of an erased event or pin."""

    kind: Literal["erased"] = "erased"
    id: Name | None = None


class PinLine(Request):
    kind: Literal["pin"] = "pin"
    id: Name
    text: Text | None = None
    witnesses: Witnesses | None = None
    seen: Seen = None
    of: Folded | None = Field(None, description="The character whose memory it replaces.")
    replaces: MemoryId | None = None
    question: Question | None = None
    type: BookmarkType | None = None
    place: Position | None = Field(None, ge=1, description="The position of a replaced fact.")
    hides: list[MemoryId] = Field([], description="The `line_id` of each event that it cited.")

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        is_lore = self.text and not (self.of or self.replaces or self.place or self.question)
        answers = self.text and self.replaces and kind_of(self.replaces) == "bookmark"
        if not (is_lore or (self.of and self.replaces and self.seen)) or (
            bool(answers) != bool(self.question and self.type)
        ):
            raise ValueError("is neither lore nor a whole correction")
        return self


class PersonaLine(Request):
    kind: Literal["persona"] = "persona"
    character: Folded
    name: Name
    persona: str
    changed_at: Position
    aliases: list[Name]
    groups: list[Name]


class DeclarationLine(Declaration):
    kind: Literal["declaration"] = "declaration"
    character: Folded


class RebuildLine(Request):
    kind: Literal["rebuild"] = "rebuild"
    of: Folded
    only: Literal["insight"] | None = None


class RecordLine(Request):
    kind: Literal["record"] = "record"
    view: list[Folded] = Field(min_length=1, description="The character, then the audience.")
    record: Annotated[Derived, Field(discriminator="kind")]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        record = self.record
        named = re.fullmatch(_MEMORY_ID, record.id) and kind_of(record.id) == record.kind
        bounds = [0, *(bound for span in record.sources for bound in span), record.date]
        places = [getattr(record, name, 0) for name in ("position", "synced_to")]
        if not named or not record.sources or bounds != sorted(bounds):
            raise ValueError("its id, sources and date do not agree")
        if not all(0 <= place <= record.date for place in places):
            raise ValueError("it stands after its own date")
        return self


class End(Request):
    """A file that lacks this has been cut short."""

    kind: Literal["end"] = "end"
    records: int


Entry = (
    EventLine
    | EditLine
    | RetractionLine
    | ErasedLine
    | PinLine
    | PersonaLine
    | DeclarationLine
    | RebuildLine
)
LINE: TypeAdapter[Entry | RecordLine | End] = TypeAdapter(
    Annotated[Entry | RecordLine | End, Field(discriminator="kind")]
)
