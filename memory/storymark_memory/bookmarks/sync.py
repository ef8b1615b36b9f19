"""Syncing: the model reads a chunk, and answers the bookmarks that need it."""

from collections.abc import Iterable, Sequence
from functools import cache

from pydantic import Field, create_model

from storymark_memory import prompts, text
from storymark_memory.bookmarks.types import TYPES
from storymark_memory.bookmarks.unseen import Reading
from storymark_memory.grounding import Shown
from storymark_memory.model import MOST_CITES, Model, Reply, at_most
from storymark_schemas.events import Event
from storymark_schemas.fields import fold
from storymark_schemas.records import BookmarkRecord

_NOTHING_NEW = {"", "null", "n/a"}
_UNKNOWN = "unknown"


class Answer(Reply):
    answer: str | None
    lines: list[int] = at_most(MOST_CITES)


class Answers(Reply):
    answers: list[Answer]


def batches(readings: Iterable[Reading], size: int) -> list[list[Reading]]:
    """Readings that can share their calls.

    Those that have kept up stay apart from the rest, so that they read only what is new.
    """
    waiting = [reading for reading in readings if reading.events]
    front = max((reading.bookmark.synced_to for reading in waiting), default=0)
    kept_up = [reading for reading in waiting if reading.bookmark.synced_to == front]
    behind = [reading for reading in waiting if reading.bookmark.synced_to < front]
    return [group[i : i + size] for group in (kept_up, behind) for i in range(0, len(group), size)]


def chunks(batch: Sequence[Reading], chunk_tokens: int) -> list[list[Event]]:
    events = {event.position: event for reading in batch for event in reading.events}
    return text.chunks([events[position] for position in sorted(events)], chunk_tokens)


def readers(batch: Sequence[Reading], chunk: Sequence[Event]) -> list[Reading]:
    first, last = chunk[0].position, chunk[-1].position
    return [r for r in batch if any(first <= event.position <= last for event in r.events)]


async def sync(
    readings: Sequence[Reading], chunk: Sequence[Event], model: Model
) -> list[BookmarkRecord]:
    """Each bookmark's next version, in order."""
    prompt = prompts.render(
        "sync",
        events=chunk,
        bookmarks=[reading.bookmark for reading in readings],
        language=text.language(event.text for event in chunk),
    )
    reply = await model.ask(prompt, _answers(len(readings)))
    # Each answer may draw on all that the call showed: the other questions and answers too.
    end, asked = chunk[-1].position, [reading.bookmark for reading in readings]
    reach, date = max(end, *(b.reach for b in asked)), max(b.date for b in asked)
    versions = []
    for reading, answer in zip(readings, reply.answers, strict=True):
        done = end >= reading.events[-1].position
        version = advanced(reading, reading.to if done else end, reach, date)
        said = (answer.answer or "").strip()
        if _plain(said) not in _NOTHING_NEW and not prompt.copies_example(said):
            version = _answered(version, reading.bookmark, said, answer.lines, chunk)
        if version.basis and done:
            # Its source was no help, so the view before that is still to be read.
            version = version.model_copy(update={"basis": None, "synced_to": 0, "cites": []})
        versions.append(version)
    return versions


def advanced(reading: Reading, to: int, reach: int = 0, date: int = 0) -> BookmarkRecord:
    """The same answer, synced further. A shared call may have shown more, up to `reach`."""
    bookmark = reading.bookmark
    reach = max(bookmark.reach, to, reach)
    return bookmark.model_copy(
        update={
            "synced_to": to,
            "skimmed": bookmark.skimmed or reading.skimmed,
            "pinned": False,
            "sources": [(1, reach)],
            "date": max(bookmark.date, date, reach),
        }
    )


def _answered(
    version: BookmarkRecord,
    before: BookmarkRecord,
    said: str,
    claimed: Sequence[int],
    chunk: Sequence[Event],
) -> BookmarkRecord:
    answer = None if _plain(said) == _UNKNOWN else said
    if _plain(answer or "") == _plain(before.answer or ""):
        return version
    unseen = {event.position: event for event in chunk if event.position > before.synced_to}
    shown = Shown({event.position: text.spoken(event) for event in chunk})
    # "Yes" shares no word with its line, but the question does.
    behind = shown.behind(f"{answer or ''} {before.question}", claimed) or shown.among(claimed)
    cited = [unseen[position] for position in behind if position in unseen]
    # An answer from no line at all is made up, and one from lines already read is out of date.
    if not cited and not (before.basis and answer):
        return version
    memo, cites = TYPES[before.type].notes(before, answer, cited)
    at = cited[-1].at if cited else None
    return version.model_copy(
        update={
            "answer": answer,
            "basis": None,
            "memo": memo,
            "cites": cites or before.cites,
            "at": at,
        }
    )


def _plain(answer: str) -> str:
    return fold(answer).strip(".。 ")


@cache
def _answers(count: int) -> type[Answers]:
    exactly = Field(min_length=count, max_length=count)
    return create_model("Answers", __base__=Answers, answers=(list[Answer], exactly))
