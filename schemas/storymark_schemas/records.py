"""Derived memory as Redis stores it.

A record never changes. Records with the same `id` are versions of one memory, and of those that no
revision has killed, the one that reaches furthest is live.
"""

import re
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from storymark_schemas.fields import digest, fold
from storymark_schemas.recall import Bookmark, Fact, Insight

Range = tuple[int, int]
"""Positions from the first to the last, both included."""

FOCUS = "focus"

_FILLER = re.compile(r"\b(?:an?|the)\b|[\s.,;:!?'\"‘’“”。、「」]")


def memory_id(kind: str, text: str) -> str:
    """The same wording gives the same id, so that a repeat becomes a version and not a copy."""
    # Digits keep their points and commas: 1.5 is not 15.
    plain = re.sub(r"(?<=\d)[.,: ](?=\d)", "_", fold(text))
    return f"{kind}-{digest(_FILLER.sub('', plain))}"


def line_id(kind: str, event: str) -> str:
    """Under this id a pin says that a forgotten memory of this kind cited this event."""
    return f"line-{digest(f'{kind} {event}')}"


class Record(BaseModel):
    sources: list[Range] = Field(description="The parts of its view that shaped its prompt.")
    date: int = Field(description="The position of the latest event or revision among them.")
    # The commit fills in these three, and moves the date on to any revision that it finds.
    number: int = 0
    view: str = ""
    replaces: int | None = None

    @property
    def reach(self) -> int:
        """Where it stands in the story. Its date is later if it was made after an edit."""
        return self.sources[-1][1] if self.sources else 0


class BookmarkRecord(Bookmark, Record):
    kind: Literal["bookmark"] = "bookmark"
    basis: str | None = None
    """The question and answer that it was derived from, until its own first sync."""


class FactRecord(Fact, Record):
    kind: Literal["fact"] = "fact"


class InsightRecord(Insight, Record):
    kind: Literal["insight"] = "insight"


class ChunkRecord(Record):
    """That a range was read for facts, even if it held none."""

    kind: Literal["chunk"] = "chunk"
    id: str
    range: Range
    events: int


class ReflectionRecord(Record):
    """That the facts of a range were read for insights, even if they gave none."""

    kind: Literal["reflection"] = "reflection"
    id: str
    range: Range


class FocusRecord(Record):
    """What a pass found to matter in the scene that ends at the position `scene`."""

    kind: Literal["focus"] = "focus"
    id: str = FOCUS
    scene: int
    active: list[str] = []
    relevant: list[str] = []


class Forgotten(BaseModel):
    """What is found under the id of a memory that a pin hides."""

    kind: Literal["forgotten"] = "forgotten"
    id: str
    date: int
    """The position of that pin."""


MemoryRecord = BookmarkRecord | FactRecord | InsightRecord
Derived = MemoryRecord | ChunkRecord | ReflectionRecord | FocusRecord
AnyRecord = Annotated[Derived | Forgotten, Field(discriminator="kind")]


def kind_of(id: str) -> str:
    return id.partition("-")[0]
