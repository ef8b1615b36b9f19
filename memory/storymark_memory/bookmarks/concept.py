"""Concept: who or what a name is, summed up from where it occurs. No occurrence, no call."""

import re
from collections.abc import Sequence

from storymark_backends.index.words import terms
from storymark_memory import text
from storymark_schemas.characters import Character
from storymark_schemas.events import Event
from storymark_schemas.records import BookmarkRecord

CITES = 6
LATENESS = 0.0

_QUOTED_OR_CAPITALISED = re.compile(r"[\"“「『].+?[\"”」』]|(?<=\s)[A-ZÀ-ÞА-Я]\w+")


def actors(bookmark: BookmarkRecord, character: Character) -> list[str]:
    return []


def narrow(bookmark: BookmarkRecord, character: Character, events: Sequence[Event]) -> list[Event]:
    """The lines that hold the name, with one on either side."""
    name = _name(bookmark.question, character)
    found = {i for i, event in enumerate(events) if name & terms(text.spoken(event))}
    return [event for i, event in enumerate(events) if found & {i - 1, i, i + 1}]


def notes(
    bookmark: BookmarkRecord, answer: str | None, cited: Sequence[Event]
) -> tuple[list[str], list[str]]:
    """The answer is its own summary, so there is no memo."""
    return [], [*bookmark.cites, *(event.id for event in cited)][-CITES:]


def _name(question: str, character: Character) -> set[int]:
    """Where the question marks no name out, any of its words may be the one."""
    own = terms(" ".join(character.names))
    marked = terms(" ".join(_QUOTED_OR_CAPITALISED.findall(question)))
    # "What is Tom's amulet?" is about the amulet.
    owned = re.search(r"\w['’]s\b", question)
    return (set() if owned else marked - own) or terms(question) - own or own
