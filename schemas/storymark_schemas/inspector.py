"""What the inspector reads. Each reply is of a bounded size, and none leaves a demand."""

from pydantic import BaseModel, Field

from storymark_schemas.events import Event, LoggedEvent
from storymark_schemas.recall import Bookmark, Fact, Insight


class TimelineEvent(LoggedEvent):
    witnessed: bool = Field(description="Whether the view holds it. True if none was named.")
    edited: bool


class Timeline(BaseModel):
    events: list[TimelineEvent] = Field(description="Oldest first.")
    earlier: int | None = Field(description="The position before this window; null at the start.")
    later: int | None = Field(description="The position after it; null at the end.")


class CharacterSummary(BaseModel):
    name: str
    persona: str = ""
    audiences: list[list[str]] = Field([], description="Those with which they have memory.")


class Characters(BaseModel):
    characters: list[CharacterSummary]


class Glance(BaseModel):
    """The latest of each kind of memory that a view has. Each list has its pins first."""

    bookmarks: list[Bookmark]
    insights: list[Insight]
    facts: list[Fact]
    next: dict[str, str] = Field(description="An `after` for each kind that may have more.")
    recent: list[Event] = Field(description="The view's latest events, oldest first.")
    behind: int = Field(description="The view's events and revisions since its last pass.")
    pending: bool = Field(description="Whether indexing or a pass for this view is due or running.")


class Trace(BaseModel):
    """Where one memory comes from."""

    facts: list[Fact] = Field(description="An insight's facts.")
    events: list[Event] = Field(description="Those that it and its facts cite, oldest first.")
    versions: list[Bookmark] = Field(description="A bookmark's versions, latest first.")
    next: str | None = Field(description="The `after` of earlier versions, if there may be any.")
