"""State: something that changes. Each chunk keeps, updates or resets the answer."""

from collections.abc import Sequence

from storymark_backends.index.words import terms
from storymark_schemas.characters import Character
from storymark_schemas.events import Event
from storymark_schemas.records import BookmarkRecord

TRANSITIONS = 4
LATENESS = 0.6


def actors(bookmark: BookmarkRecord, character: Character) -> list[str]:
    return []


def narrow(bookmark: BookmarkRecord, character: Character, events: Sequence[Event]) -> list[Event]:
    """Any line can change a state without naming it."""
    return list(events)


def notes(
    bookmark: BookmarkRecord, answer: str | None, cited: Sequence[Event]
) -> tuple[list[str], list[str]]:
    """The memo holds earlier answers. One that a new answer only rewords or extends is not past."""
    cites = [event.id for event in cited]
    old, new = bookmark.answer, terms(answer or "")
    if not old or (terms(old) and terms(old) <= new) or (new and new <= terms(old)):
        return bookmark.memo, cites
    past = [earlier for earlier in bookmark.memo if terms(earlier) != new]
    return [*past, old][-TRANSITIONS:], cites
