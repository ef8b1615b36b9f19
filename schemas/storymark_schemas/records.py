"""Derived memory as Redis stores it.

A record never changes. Records with the same `id` are versions of one memory, and the one with
the latest date is live.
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


class Record(BaseModel):
    sources: list[Range] = Field(description="The parts of its view that shaped its prompt.")
    date: int = Field(description="The position of the latest event among them.")
    # The commit fills in these three.
    number: int = 0
    view: str = ""
    replaces: int | None = None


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


class FocusRecord(Record):
    """What a pass found to matter in the scene that ends at its date."""

    kind: Literal["focus"] = "focus"
    id: str = FOCUS
    active: list[str] = []
    relevant: list[str] = []


AnyRecord = Annotated[
    BookmarkRecord | FactRecord | InsightRecord | ChunkRecord | FocusRecord,
    Field(discriminator="kind"),
]


def kind_of(id: str) -> str:
    return id.partition("-")[0]
