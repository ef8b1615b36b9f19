"""Events: what goes into a story's log, and how it reads back."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field, field_validator

from storymark_schemas.fields import Name, Question, Request, StoryName, Text, digest, fold

MOST_EVENTS = 1000
MOST_WITNESSES = 1000
MOST_WITNESSES_AT_ONCE = 50_000
MOST_SETS = 32


def _worded(answer: object) -> object:
    return ("yes" if answer else "no") if isinstance(answer, bool) else answer


Answer = Annotated[Question, BeforeValidator(_worded, json_schema_input_type=str | float | bool)]
Witnesses = Annotated[list[Name], Field(max_length=MOST_WITNESSES)]
Sets = Annotated[dict[Question, Answer], Field(max_length=MOST_SETS)]


class NewEvent(Request):
    """Something said or done."""

    text: Text
    id: Name | None = Field(None, description="Marks a repeat: one id is stored once.")
    actor: Name | None = None
    witnesses: Witnesses | None = Field(
        None, description="Who saw it, besides its actor. Left out: everyone. Empty: nobody else."
    )
    at: Name | None = Field(None, description="Story time, shown as given.")
    sets: Sets | None = Field(None, description="State that is certain: question to answer.")

    def seen_by(self) -> list[str] | None:
        """The folded names of its actor and witnesses, or None for everyone."""
        if self.witnesses is None:
            return None
        names = [*self.witnesses, self.actor] if self.actor else self.witnesses
        return sorted({fold(name) for name in names})

    def fingerprint(self) -> str:
        """Equal for events that differ only in their ids, or in how names are spelt or ordered."""
        sets = sorted(self.sets.items()) if self.sets else ""
        return digest(
            f"{fold(self.actor or '')}\n{self.seen_by()}\n{self.at or ''}\n{sets}\n{self.text}"
        )


class Edit(Request):
    """The fields that change. Null takes one away, so `"witnesses": null` means everyone."""

    text: Text = ""
    id: Name | None = Field(None, description="If given, it must be the event's own.")
    actor: Name | None = None
    witnesses: Witnesses | None = None
    at: Name | None = None
    sets: Sets | None = None


class InboxEvent(NewEvent):
    """An event as it is added to the stream `storymark:inbox`, in the field `event`."""

    story: StoryName


class Append(Request):
    events: list[NewEvent] = Field(min_length=1, max_length=MOST_EVENTS)

    @field_validator("events")
    @classmethod
    def _few_witnesses(cls, events: list[NewEvent]) -> list[NewEvent]:
        """A batch is stored in one go, during which Redis serves nobody else."""
        if sum(len(event.witnesses or ()) for event in events) > MOST_WITNESSES_AT_ONCE:
            raise ValueError(
                f"may name {MOST_WITNESSES_AT_ONCE:,} witnesses in all; send fewer events at once"
            )
        return events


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
    sets: dict[str, str] | None = None


class Events(BaseModel):
    events: list[LoggedEvent]


class Removal(Request):
    erase: bool = Field(False, description="Also wipe its text, and all that was made from it.")


class EraseActor(Request):
    actor: Name = Field(description="Every event that is or was theirs is erased.")


class Erased(BaseModel):
    position: int = Field(description="The story's last position.")
    events: int = Field(description="How many events were erased.")
