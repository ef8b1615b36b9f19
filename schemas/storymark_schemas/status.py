"""How far a story's memory has come, and what it has cost."""

from pydantic import BaseModel, Field


class Spend(BaseModel):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


class ViewStatus(BaseModel):
    character: str
    audience: list[str] = []
    events: int
    behind: int = Field(description="Events and revisions since its last pass.")
    covered: int = Field(description="Events that have been read for facts.")
    waiting: float | None = Field(description="Seconds since work was asked for, if not done yet.")
    failures: int = Field(description="Steps that got no usable reply.")
    last_failure: str | None


class StoryStatus(BaseModel):
    name: str
    position: int
    events: int
    unembedded: int = Field(description="Entries and records that only their words can find yet.")
    spend: Spend
    views: list[ViewStatus] = Field(description="The 50 that were last asked for.")
    degraded: str | None


class StorySummary(BaseModel):
    name: str
    position: int


class Stories(BaseModel):
    stories: list[StorySummary]


class Health(BaseModel):
    degraded: str | None = Field(description="Why no model is working, if none is.")
    due: int = Field(description="Passes that are waiting or running.")
    wiping: int = Field(description="Stories from which erased or deleted text is being wiped.")
    inbox: int = Field(description="Entries waiting in the inbox.")
    dead_letters: int
