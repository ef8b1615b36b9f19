"""What differs between the three types of bookmark."""

from collections.abc import Sequence
from typing import Protocol

from storymark_memory.bookmarks import behavior, concept, state
from storymark_schemas.characters import BookmarkType, Character
from storymark_schemas.events import Event
from storymark_schemas.records import BookmarkRecord


class Type(Protocol):
    LATENESS: float
    """How much a skim favours late lines."""

    def actors(self, bookmark: BookmarkRecord, character: Character) -> list[str]:
        """Whose lines a skim looks for; none means anyone's."""

    def narrow(
        self, bookmark: BookmarkRecord, character: Character, events: Sequence[Event]
    ) -> list[Event]:
        """Those of some unseen events that are worth the model's reading."""

    def notes(
        self, bookmark: BookmarkRecord, answer: str | None, cited: Sequence[Event]
    ) -> tuple[list[str], list[str]]:
        """The memo and the cites that go with a new answer."""


TYPES: dict[BookmarkType, Type] = {"state": state, "behavior": behavior, "concept": concept}
