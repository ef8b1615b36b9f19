"""The read: what one character remembers now."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

from storymark_schemas.characters import BookmarkType
from storymark_schemas.events import Event
from storymark_schemas.fields import Name, Position, Request

DEFAULT_MAX_TOKENS = 1500


def _listed(names: object) -> object:
    if names is None:
        return []
    return names if isinstance(names, list | tuple) else [names]


Audience = Annotated[
    list[Name],
    Field(max_length=32),
    BeforeValidator(_listed, json_schema_input_type=str | list[str] | None),
]


class SyncRequest(Request):
    audience: Audience = Field([], description="The view to sync, as in a recall.")


class RebuildRequest(SyncRequest):
    everything: bool = Field(False, description="Bookmarks and facts too, not only insights.")


class RecallRequest(Request):
    character: Name
    query: Annotated[str, Field(max_length=32_000)] | None = None
    audience: Audience = Field([], description="Keep to events that all of these witnessed too.")
    max_tokens: int = Field(DEFAULT_MAX_TOKENS, ge=1, le=1_000_000)
    wait: float = Field(0, ge=0, le=3600, description="Seconds to wait for `pending` to end.")
    as_of: Position | None = Field(None, description="Recall as at this position, with no demand.")


class Memory(BaseModel):
    id: str = Field(description="The same for every version of this memory.")
    cites: list[str] = Field([], description="The ids of the events behind it, or of its pin.")
    at: str | None = Field(None, description="The story time of the last of those events.")
    pinned: bool = Field(False, description="Whether an author or the game wrote it.")


class Bookmark(Memory):
    question: str
    type: BookmarkType
    answer: str | None = Field(None, description="Null while the answer is not known.")
    memo: list[str] = Field([], description="A state's earlier answers; a behavior's evidence.")
    synced_to: int = 0
    skimmed: bool = Field(False, description="Whether some of the view was skipped on the way.")
    certain: bool = Field(False, description="Whether the game `sets` it, and no model is asked.")


class Fact(Memory):
    text: str
    position: int = Field(description="The position of the last event it cites.")
    speaker: str | None = Field(None, description="Whose word it rests on, if on one person's.")


class Insight(Memory):
    text: str
    facts: list[str] = Field(description="The ids of its facts, which a recall brings with it.")


class Memories(BaseModel):
    """One page of a view's memory. Each list is latest first, with pins ahead of the rest."""

    bookmarks: list[Bookmark] = []
    insights: list[Insight] = []
    facts: list[Fact] = []
    next: str | None = Field(None, description="The `after` of the next page; null on the last.")


class Recall(BaseModel):
    prompt: str = Field(description="As much of the rest as fits `max_tokens`, as text.")
    bookmarks: list[Bookmark]
    insights: list[Insight]
    facts: list[Fact]
    quotes: list[Event] = Field(description="Events that bear on the query, best first.")
    recent: list[Event] = Field(description="The view's latest events, oldest first.")
    position: int
    behind: int = Field(description="The view's events and revisions since its last pass.")
    pending: bool = Field(description="Whether indexing or a pass for this view is due or running.")
    degraded: str | None = Field(description="Why no model is working, if none is.")
