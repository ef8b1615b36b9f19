"""Pins: memory that an author wrote. It outranks the model's."""

from typing import Self

from pydantic import BaseModel, Field, model_validator

from storymark_schemas.events import MOST_EVENTS, Witnesses
from storymark_schemas.fields import Name, Question, Request, Text
from storymark_schemas.recall import Audience


class NewPin(Request):
    """Lore, or a hand-written memory."""

    text: Text
    id: Name | None = Field(None, description="Marks a repeat, as an event's does.")
    witnesses: Witnesses | None = Field(None, description="Who knows it. Left out: everyone.")


class NewPins(Request):
    pins: list[NewPin] = Field(min_length=1, max_length=MOST_EVENTS)


class Correction(Request):
    text: Text = Field(description="What is right.")
    replaces: Name | None = Field(None, description="The id of the wrong fact or insight.")
    question: Question | None = Field(None, description="Or the question whose answer is wrong.")
    audience: Audience = Field([], description="The view that has it, as in a recall.")

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if (self.replaces is None) == (self.question is None):
            raise ValueError("give `replaces` for a fact or insight, or `question` for a bookmark")
        return self


class Forget(Request):
    id: Name = Field(description="The id of a bookmark, fact or insight.")
    audience: Audience = Field([], description="The view that has it, as in a recall.")


class Pinned(BaseModel):
    id: str = Field(description="The pin's id. Deleting the pin undoes this.")
    position: int = Field(description="The story's last position.")


class Pin(BaseModel):
    id: str
    position: int
    text: str | None = Field(None, description="Null if it only forgets a memory.")
    witnesses: list[str] | None = None
    character: str | None = Field(None, description="Whose memory it corrects or forgets.")
    replaces: str | None = Field(None, description="That memory's id.")
    question: str | None = None


class Pins(BaseModel):
    pins: list[Pin]
