"""Events: what goes into a story's log, and how it reads back."""

from typing import Annotated

from pydantic import BaseModel, Field

from storymark_schemas.fields import Name, Request, StoryName, Text, digest, fold

MOST_EVENTS = 1000


class NewEvent(Request):
    """Something said or done."""

    text: Text
    id: Name | None = Field(None, description="Marks a repeat: one id is stored once.")
    actor: Name | None = None
    witnesses: Annotated[list[Name], Field(max_length=1000)] | None = Field(
        None, description="Who saw it, besides its actor. Left out: everyone. Empty: nobody else."
    )
    at: Name | None = Field(None, description="Story time, shown as given.")

    def seen_by(self) -> list[str] | None:
        """The folded names of its actor and witnesses, or None for everyone."""
        if self.witnesses is None:
            return None
        names = [*self.witnesses, self.actor] if self.actor else self.witnesses
        return sorted({fold(name) for name in names})

    def fingerprint(self) -> str:
        """Equal for events that differ only in their ids, or in how names are spelt or ordered."""
        return digest(f"{fold(self.actor or '')}\n{self.seen_by()}\n{self.at or ''}\n{self.text}")


class InboxEvent(NewEvent):
    """An event as it is added to the stream `storymark:inbox`, in the field `event`."""

    story: StoryName


class Append(Request):
    events: list[NewEvent] = Field(min_length=1, max_length=MOST_EVENTS)


class Appended(BaseModel):
    position: int = Field(description="The story's last position.")
    ids: list[str] = Field(description="The id of each event sent, in order.")
    duplicates: int = Field(description="How many of them were stored already.")


class Event(BaseModel):
    id: str
    position: int
    text: str
    actor: str | None = None
    at: str | None = None


class LoggedEvent(Event):
    """Only the log's listing names witnesses: a recall must not say who was listening in."""

    witnesses: list[str] | None = None


class Events(BaseModel):
    events: list[LoggedEvent]
