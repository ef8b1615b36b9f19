"""Calls on a whole story: forking it, and moving it."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

from storymark_schemas.fields import Name, Position, Request, StoryName

MOST_NESTED = 1000


def _position_or_id(at: object) -> object:
    if isinstance(at, bool | float) or (isinstance(at, int) and not 0 <= at < 10**10):
        raise ValueError("must be a position, from 0, or an event's id as a string")
    return at


class Fork(Request):
    into: StoryName = Field(description="A name that no story has.")
    at: Annotated[Position | Name | None, BeforeValidator(_position_or_id)] = Field(
        None, description="A number is a position, and a string an event's id. Left out: the head."
    )


class Restored(BaseModel):
    position: int = Field(description="The story's last position.")
    records: int = Field(description="How many records of derived memory came with it.")
