"""Importing a file: check all of it, then append it in batches."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from storymark_producers.client import Client
from storymark_producers.files import is_export, read_events
from storymark_schemas.errors import Conflict, InvalidInput, NotFound
from storymark_schemas.events import NewEvent
from storymark_schemas.stories import Restored

BATCH_EVENTS = 200
BATCH_CHARACTERS = 500_000

Batch = list[tuple[NewEvent, bool]]
"""Events, each with whether the file gave its id."""


@dataclass
class Imported:
    events: int
    titles: list[str]
    """Lines above a script's first speech that were taken for its title, and left out."""
    added: int = 0
    edited: int = 0
    duplicates: int = 0
    position: int = 0


def import_file(
    client: Client, story: str, path: Path, progress: Callable[[Imported], None] = lambda _: None
) -> Imported | Restored:
    """A file with a fault stores nothing. One that was imported before adds only what is new."""
    try:
        if is_export(path):
            return client.restore(story, path)
        imported = _check(path)
    except InvalidInput as error:
        raise InvalidInput(f"Nothing was imported from {path}: {error}", error.faults) from None
    for batch in _batches(path):
        _add(client, story, batch, imported)
        progress(imported)
    return imported


def _add(client: Client, story: str, batch: Batch, imported: Imported) -> None:
    while batch:
        try:
            appended = client.append(story, [event for event, _ in batch])
        except Conflict as error:
            taken = {int(re.findall(r"\d+", fault.field)[0]) for fault in error.faults}
            for event, has_id in (batch[index] for index in sorted(taken)):
                # An id made from the content is taken only if the story has edited that event.
                if has_id and (position := _edit(client, story, event)):
                    imported.edited, imported.position = imported.edited + 1, position
                else:
                    imported.duplicates += 1
            batch = [item for index, item in enumerate(batch) if index not in taken]
        else:
            imported.added += len(batch) - appended.duplicates
            imported.duplicates += appended.duplicates
            imported.position = appended.position
            return


def _edit(client: Client, story: str, event: NewEvent) -> int | None:
    """None if it has been retracted, which an import does not undo."""
    try:
        return client.edit(story, **event.model_dump())
    except NotFound:
        return None


def _check(path: Path) -> Imported:
    count, seen, titles = 0, dict[str | None, str](), list[str]()
    if path.exists() and not path.is_file():
        raise InvalidInput("it is not a file.")  # A pipe could not be read a second time.
    for number, event, _ in read_events(path, titles.append):
        count += 1
        if seen.setdefault(event.id, content := event.fingerprint()) != content:
            raise InvalidInput(f"line {number}: an earlier event has the id {event.id!r} too.")
    if not count:
        raise InvalidInput("it holds no events.")
    return Imported(count, titles)


def _batches(path: Path) -> Iterator[Batch]:
    batch, size = [], 0
    for _, event, has_id in read_events(path):
        batch.append((event, has_id))
        size += len(event.text) + 20 * len(event.witnesses or ())
        if len(batch) == BATCH_EVENTS or size > BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
