"""Importing a file: check all of it, then store it in batches."""

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from storymark_producers import files
from storymark_producers.client import Client
from storymark_producers.files.cards import Card
from storymark_producers.files.reading import Reading
from storymark_producers.files.spool import Spool, Spooled
from storymark_schemas.errors import Conflict, InvalidInput, NotFound
from storymark_schemas.events import MOST_EVENTS, NewEvent
from storymark_schemas.pins import NewPin
from storymark_schemas.stories import Restored

BATCH_EVENTS = 200
BATCH_CHARACTERS = 500_000


@dataclass
class Imported:
    events: int = 0
    pins: int = 0
    """The file has either. The counts of `added` and `duplicates` are of those."""
    persona: str | None = None
    """Whose persona was set."""
    characters: list[str] = field(default_factory=list)
    """The first hundred who speak, but for a chat's player; or the one on a card."""
    added: int = 0
    edited: int = 0
    duplicates: int = 0
    position: int = 0
    titles: list[str] = field(default_factory=list)
    """Lines above a script's first speech that were taken for its title, and left out."""
    left_out: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def import_file(
    client: Client,
    story: str,
    path: Path,
    progress: Callable[[Imported], None] = lambda _: None,
    *,
    character: str | None = None,
    user: str | None = None,
    hidden: bool = False,
) -> Imported | Restored:
    """A file with a fault stores nothing. One that was imported before adds only what is new.

    `progress` is first called when the file has passed and nothing is stored yet.
    """
    reading = Reading(character, user, hidden)
    with closing(Spool()) as spool:
        with _refusing(path):
            if files.is_export(path):
                return client.restore(story, path)
            card = _check(path, reading, spool)
        done = Imported(titles=reading.titles, left_out=dict(reading.left_out), notes=reading.notes)
        if card:
            done.pins, done.characters = len(card.lore), [card.name] if card.name else []
        else:
            done.events, done.characters = spool.events, list(spool.speakers.values())
        progress(done)
        if card:
            _add_card(client, story, card, done)
        if spool.loose:
            spool.recognise(_ids(client, story))
        for batch in _batches(spool, lambda spooled: spooled[0]):
            _add_events(client, story, batch, done)
            progress(done)
    return done


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    nothing = f"Nothing was imported from {path}"
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(f"{nothing}: {error}", error.faults) from None
    except OSError as error:
        raise InvalidInput(f"{nothing}: {error.strerror or error}.") from None
    except sqlite3.OperationalError as error:
        raise InvalidInput(f"{nothing}: {error}. Set TMPDIR to a folder with room.") from None


def _check(path: Path, reading: Reading, spool: Spool) -> Card | None:
    """Returns a card, or else fills the spool."""
    if isinstance(content := files.read(path, reading), Card):
        return content
    for line in content:
        spool.add(line)
    if not spool.events:
        only = "".join(f" Left out {count:,}: {what}." for what, count in reading.left_out.items())
        raise InvalidInput(f"it holds no events.{only}")
    return None


def _ids(client: Client, story: str) -> Iterator[str]:
    after = 0
    with suppress(NotFound):
        while page := client.events(story, after=after, limit=MOST_EVENTS):
            yield from (event.id for event in page)
            after = page[-1].position


def _add_card(client: Client, story: str, card: Card, done: Imported) -> None:
    # The persona goes first, since the story may refuse its name.
    if card.name and card.persona:
        done.persona, done.position = card.name, client.set_persona(story, card.name, card.persona)
    for batch in _batches(card.lore, lambda pin: pin):
        pinned = client.pin(story, batch)
        done.added += len(batch) - pinned.duplicates
        done.duplicates += pinned.duplicates
        done.position = pinned.position


def _add_events(client: Client, story: str, batch: list[Spooled], done: Imported) -> None:
    while batch:
        try:
            appended = client.append(story, [event for event, _ in batch])
        except Conflict as error:
            taken = {int(re.findall(r"\d+", fault.field)[0]) for fault in error.faults}
            for event, revises in (batch[index] for index in sorted(taken)):
                if revises and (position := _edit(client, story, event, revises)):
                    done.edited, done.position = done.edited + 1, position
                else:
                    done.duplicates += 1
            batch = [item for index, item in enumerate(batch) if index not in taken]
        else:
            done.added += len(batch) - appended.duplicates
            done.duplicates += appended.duplicates
            done.position = appended.position
            return


def _edit(client: Client, story: str, event: NewEvent, revises: list[str]) -> int | None:
    """None if it has been retracted, which an import does not undo."""
    try:
        return client.edit(story, **event.model_dump(include={"id", *revises}))
    except NotFound:
        return None


def _batches[T](items: Iterable[T], entry: Callable[[T], NewEvent | NewPin]) -> Iterator[list[T]]:
    batch, size = list[T](), 0
    for item in items:
        batch.append(item)
        size += len(entry(item).text) + 20 * len(entry(item).witnesses or ())
        if len(batch) == BATCH_EVENTS or size > BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
