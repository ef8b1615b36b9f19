"""What a bookmark reads of the view's unseen part: all of a short one, a skim of a long one."""

from dataclasses import dataclass

from storymark_backends.index.words import terms
from storymark_memory import ranking, text
from storymark_memory.bookmarks.types import TYPES
from storymark_memory.reader import Reader
from storymark_schemas.characters import Character
from storymark_schemas.events import Event
from storymark_schemas.records import BookmarkRecord, Range

# A few scenes are read whole however wordy they are.
SHORT = 3 * text.SCENE
SKIM_HITS = 40


@dataclass
class Reading:
    bookmark: BookmarkRecord
    events: list[Event]
    to: int
    """The position that it is synced to once it has read them."""
    skimmed: bool = False


async def plan(
    reader: Reader, character: Character, bookmark: BookmarkRecord, *, read_whole: bool
) -> Reading | None:
    """None if it has nothing to do."""
    if bookmark.synced_to >= reader.last and not bookmark.basis:
        return None
    unseen = (min(bookmark.synced_to + 1, reader.last), reader.last)
    events, whole = await reader.fitting(unseen)
    if read_whole:
        reading = Reading(bookmark, events, reader.last if whole else events[-1].position)
    elif _came_back_unknown(bookmark) and not await _is_mentioned(reader, bookmark, unseen):
        return None
    elif whole or len(events := await reader.events(unseen, SHORT + 1)) <= SHORT:
        reading = Reading(bookmark, events, reader.last)
    else:
        reading = Reading(
            bookmark, await _skim(reader, character, bookmark, unseen), reader.last, True
        )
    narrowed = TYPES[bookmark.type].narrow(bookmark, character, reading.events)
    if reader.backends.settings.mentions_only and not _shares_a_word(bookmark, narrowed):
        narrowed = []  # Asked about what the lines never mention, a small model invents.
    # A derived question needs one call, if only to be answered from its basis.
    reading.events = narrowed or (reading.events[-1:] if bookmark.basis else [])
    return reading


def _came_back_unknown(bookmark: BookmarkRecord) -> bool:
    return bookmark.synced_to > 0 and not bookmark.answer and not bookmark.basis


def _shares_a_word(bookmark: BookmarkRecord, events: list[Event]) -> bool:
    wanted = terms(bookmark.question)
    return any(wanted & terms(text.spoken(event)) for event in events)


async def _is_mentioned(reader: Reader, bookmark: BookmarkRecord, unseen: Range) -> bool:
    found = await reader.search(bookmark.question, [unseen], [])
    return any(map(found.bears, found.scores()))


async def _skim(
    reader: Reader, character: Character, bookmark: BookmarkRecord, unseen: Range
) -> list[Event]:
    """The spans that bear on the question, and the latest events, in story order."""
    kind = TYPES[bookmark.type]
    first, last = unseen
    # Of hundreds of equal matches the best few may miss the last, so the end is searched too.
    parts = (1, 8, 64) if kind.LATENESS else (1,)
    ranges = [(last - (last - first) // part, last) for part in parts]
    found = await reader.search(bookmark.question, ranges, kind.actors(bookmark, character))
    scores = found.scores()
    for place, position in enumerate(sorted(scores), 1):
        scores[position] *= 1 + kind.LATENESS * place / len(scores)
    hits = sorted(scores, key=lambda position: -scores[position])[:SKIM_HITS]
    ranked = ranking.rank(bookmark.question, scores, await reader.spans(unseen, hits, 1))

    latest = await reader.events(unseen, text.SCENE, from_end=True)
    picked = {event.position: event for event in text.take_last(latest, reader.chunk_tokens // 4)}
    best = (event for _, event in ranked if event.position not in picked)
    picked |= {event.position: event for event in text.take(best, _budget(reader))}
    return [picked[position] for position in sorted(picked)]


def _budget(reader: Reader) -> int:
    """Several skims share a call, so each gets a part of a chunk."""
    return max(reader.chunk_tokens // 4, 400)
