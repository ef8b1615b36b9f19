"""How far a story's memory has come, and what it has cost."""

from typing import Literal

from pydantic import BaseModel, Field


class Spend(BaseModel):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: Spend) -> Spend:
        return Spend(**{name: amount + getattr(other, name) for name, amount in self})


class StepSetAside(BaseModel):
    step: Literal["propose", "sync", "facts", "insights", "line", "pass"]
    cause: str
    positions: tuple[int, int] | None = Field(
        description="The first and last that it leaves unread."
    )


class ViewStatus(BaseModel):
    character: str
    audience: list[str] = []
    events: int
    behind: int = Field(description="Events and revisions since its last pass.")
    covered: int = Field(description="Events that have been read for facts.")
    waiting: float | None = Field(description="Seconds since work was asked for, if not done yet.")
    set_aside: list[StepSetAside] = Field(description="Steps that have used up their tries.")
    failures: int = Field(description="How many steps have ever been set aside.")
    last_failure: str | None


class StoryStatus(BaseModel):
    name: str
    position: int
    events: int
    unembedded: int = Field(description="Entries and records that only their words can find yet.")
    unembeddable: int = Field(description="Texts that the embedder refused, until a retry.")
    spend: Spend
    tokens_today: int = Field(description="What counts against its cap, since 00:00 UTC.")
    views: list[ViewStatus] = Field(
        description="The 50 that were last asked for, and up to 50 with steps set aside."
    )
    degraded: str | None


class StorySummary(BaseModel):
    name: str
    position: int


class Stories(BaseModel):
    stories: list[StorySummary]


class Retried(BaseModel):
    steps: int = Field(description="How many steps that were set aside are queued again.")


class Health(BaseModel):
    degraded: str | None = Field(description="Why no model is working, if none is.")
    embedder: str | None = Field(description="The embedder that the workers use.")
    workers: int = Field(description="Workers that are alive.")
    due: int = Field(description="Passes that are waiting or running.")
    ready: int = Field(description="Passes that wait only for their turn.")
    running: int = Field(description="Passes that are running.")
    lag: float = Field(description="Seconds for which the oldest due pass has been wanted.")
    set_aside: int = Field(
        description="Views with steps set aside, and stories with texts refused."
    )
    tokens_today: int = Field(description="Tokens that count against the cap, since 00:00 UTC.")
    embedding: int = Field(description="Stories that wait for vectors.")
    wiping: int = Field(description="Stories from which erased or deleted text is being wiped.")
    inbox: int = Field(description="Entries waiting in the inbox.")
    dead_letters: int = Field(description="Inbox entries that were refused.")
