"""What every format is told, and what it gives back."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from storymark_schemas.errors import InvalidInput


@dataclass
class Reading:
    """One reading of a file: what the file leaves to its user, and what they should hear back."""

    character: str | None = None
    user: str | None = None
    hidden: bool = False
    titles: list[str] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)


class Line(NamedTuple):
    """An event as a file has it, not yet checked."""

    where: str
    fields: object
    revises: tuple[str, ...] = ()
    """The fields in which the file outranks the story, if both have the event's id."""
    stamp: str = ""
    """With no id, what tells it from the same words in another file."""
    order: float = 0
    """Events go by this, and then as they are in the file."""
    by_player: bool = False


def checked[M: BaseModel](model: type[M], value: object, where: str = "") -> M:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise InvalidInput.of(error.errors(), where) from None
