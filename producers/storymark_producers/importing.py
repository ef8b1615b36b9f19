"""Importing a file: check all of it, then append it in batches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from storymark_producers.client import Client
from storymark_producers.files import read_events
from storymark_schemas.errors import Conflict, InvalidInput
from storymark_schemas.events import NewEvent

BATCH_EVENTS = 500
BATCH_CHARACTERS = 500_000


@dataclass
class Imported:
    events: int
    titles: list[str]
    """Lines above a script's first speech that were taken for its title, and left out."""
    added: int = 0
    duplicates: int = 0
    position: int = 0


def import_file(
    client: Client, story: str, path: Path, progress: Callable[[Imported], None] = lambda _: None
) -> Imported:
    """A file with a fault stores nothing. One that was imported before adds only what is new."""
    imported = _check(path)
    for batch in _batches(path):
        try:
            appended = client.append(story, batch)
        except Conflict as error:
            raise Conflict(
                f"{path}: {error.faults[0].message} in {story}. Give it a new id and import again; "
                f"the {imported.added} events added so far will not be doubled."
            ) from error
        imported.added += len(batch) - appended.duplicates
        imported.duplicates += appended.duplicates
        imported.position = appended.position
        progress(imported)
    return imported


def _check(path: Path) -> Imported:
    count, seen, titles = 0, dict[str | None, str](), list[str]()
    try:
        if path.exists() and not path.is_file():
            raise InvalidInput("it is not a file.")  # A pipe could not be read a second time.
        for number, event in read_events(path, titles.append):
            count += 1
            if seen.setdefault(event.id, content := event.fingerprint()) != content:
                raise InvalidInput(f"line {number}: an earlier event has the id {event.id!r} too.")
        if not count:
            raise InvalidInput("it holds no events.")
    except InvalidInput as error:
        raise InvalidInput(f"Nothing was imported from {path}: {error}", error.faults) from None
    return Imported(count, titles)


def _batches(path: Path) -> Iterator[list[NewEvent]]:
    batch, size = [], 0
    for _, event in read_events(path):
        batch.append(event)
        size += len(event.text) + 20 * len(event.witnesses or ())
        if len(batch) == BATCH_EVENTS or size > BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
