"""Behavior: how someone tends to act, summed up from what they did. Later actions win."""

from collections.abc import Sequence

from storymark_backends.index.words import terms
from storymark_memory import text
from storymark_schemas.characters import Character
from storymark_schemas.events import Event
from storymark_schemas.fields import fold
from storymark_schemas.records import BookmarkRecord

EVIDENCE = 4
EVIDENCE_TOKENS = 50
LATENESS = 0.3


def actors(bookmark: BookmarkRecord, character: Character) -> list[str]:
    """The character, if the first to be named; a question may also be about someone else."""
    opening = terms(" ".join(bookmark.question.split()[:5]))
    return character.names if any(text.names(opening, name) for name in character.names) else []


def narrow(bookmark: BookmarkRecord, character: Character, events: Sequence[Event]) -> list[Event]:
    """The character's own actions, each with the line that led to it."""
    if not actors(bookmark, character):
        return list(events)
    own = {i for i, event in enumerate(events) if _is_by(event, character)}
    return [event for i, event in enumerate(events) if i in own or i + 1 in own]


def notes(
    bookmark: BookmarkRecord, answer: str | None, cited: Sequence[Event]
) -> tuple[list[str], list[str]]:
    """The memo holds the evidence."""
    evidence = [text.clip(text.line(event), EVIDENCE_TOKENS) for event in cited]
    cites = [event.id for event in cited]
    return [*bookmark.memo, *evidence][-EVIDENCE:], [*bookmark.cites, *cites][-EVIDENCE:]


def _is_by(event: Event, character: Character) -> bool:
    if event.actor:
        return fold(event.actor) in map(fold, character.names)
    return any(text.names(terms(event.text), name) for name in character.names)
