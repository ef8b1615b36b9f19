"""Keeping a forgotten or corrected memory from coming back, reworded, from the same lines."""

from collections.abc import Callable, Iterable, Sequence

from storymark_memory.bookmarks.unseen import Reading
from storymark_memory.reader import Reader
from storymark_schemas.records import (
    BookmarkRecord,
    FactRecord,
    Forgotten,
    InsightRecord,
    line_id,
)


async def facts(reader: Reader, made: Sequence[FactRecord]) -> list[FactRecord]:
    return await _allowed(reader, made, any)


async def insights(reader: Reader, made: Sequence[InsightRecord]) -> list[InsightRecord]:
    """One that also rests on other lines is a new thought."""
    return await _allowed(reader, made, all)


async def answers(
    reader: Reader, readings: Sequence[Reading], versions: Sequence[BookmarkRecord]
) -> list[BookmarkRecord]:
    """A bookmark whose new answer is a forgotten one moves on with the answer that it had."""
    allowed = {version.id for version in await _allowed(reader, versions, all)}
    return [
        version
        if version.id in allowed
        else version.model_copy(update=reading.bookmark.model_dump(include=_ANSWER))
        for reading, version in zip(readings, versions, strict=True)
    ]


_ANSWER = {"answer", "memo", "cites", "at"}


async def _allowed[T: (BookmarkRecord, FactRecord, InsightRecord)](
    reader: Reader, made: Sequence[T], enough: Callable[[Iterable[bool]], bool]
) -> list[T]:
    cites = {line_id(record.kind, cite): cite for record in made for cite in record.cites}
    if not (hidden := await reader.memories(list(cites), Forgotten)):
        return list(made)
    # A line that has been edited since says something new.
    views, events = reader.backends.store.views, [cites[line.id] for line in hidden]
    written = await views.written_at(reader.view, events)
    forgotten = {cites[line.id] for line, at in zip(hidden, written, strict=True) if at < line.date}
    return [r for r in made if not (r.cites and enough(cite in forgotten for cite in r.cites))]
