"""A file's events, checked and given ids, waiting on disk until the whole file has passed."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from hashlib import blake2b
from unicodedata import normalize

from storymark_producers.files.reading import Line, checked
from storymark_schemas.errors import InvalidInput
from storymark_schemas.events import NewEvent
from storymark_schemas.fields import digest, fold

MOST_SPEAKERS = 100
SLIGHT = 1 / 20
"""The share of a file's end that may be rewritten without making it another file."""

Spooled = tuple[NewEvent, list[str]]
"""An event, and the fields that it may revise."""


class Spool:
    """An event with neither an id nor a stamp is *loose*: its words may be in other files too.

    Its id is `FILE-CONTENT`. FILE is made from the file's first loose event and from all of them,
    and a file that has grown or been corrected since takes its FILE back from the story.
    """

    def __init__(self) -> None:
        self.events = self.loose = 0
        self.speakers: dict[str, str] = {}
        """The first few who are not known to be players, by their folded names."""
        self._opening, self._whole, self._file = "", blake2b(digest_size=5), ""
        self._db = sqlite3.connect("")  # A temporary file, gone when it is closed.
        self._db.executescript("""
            PRAGMA journal_mode = OFF;
            PRAGMA cache_size = -32000;
            CREATE TABLE events (id, is_loose, fingerprint, repeats, place, revises, body);
            CREATE UNIQUE INDEX ids ON events (id, is_loose);
            CREATE INDEX places ON events (place);
        """)

    def close(self) -> None:
        self._db.close()

    def add(self, line: Line) -> None:
        event = checked(NewEvent, line.fields, line.where)
        fingerprint, is_loose = _fingerprint(event), not (event.id or line.stamp)
        id = event.id or (fingerprint if is_loose else digest(f"{line.stamp}\n{fingerprint}"))
        row = (is_loose, fingerprint, line.order, " ".join(line.revises), event.model_dump_json())
        insert = "INSERT OR IGNORE INTO events VALUES (?, ?, ?, 1, ?, ?, ?)"
        if not self._db.execute(insert, (id, *row)).rowcount:
            earlier, repeats = self._db.execute(
                "UPDATE events SET repeats = repeats + 1 WHERE id = ? AND is_loose = ? "
                "RETURNING fingerprint, repeats",
                (id, is_loose),
            ).fetchone()
            if earlier != fingerprint:
                raise InvalidInput(f"{line.where}: an earlier event has the id {id!r} too.")
            if event.id:
                return
            self._db.execute(insert, (f"{id}-{repeats}", *row))
        self.events += 1
        if is_loose:
            self.loose += 1
            self._opening = self._opening or fingerprint[:8]
            self._whole.update(fingerprint.encode())
        if event.actor and not line.by_player and len(self.speakers) < MOST_SPEAKERS:
            self.speakers.setdefault(fold(event.actor), event.actor)

    def recognise(self, ids: Iterable[str]) -> None:
        """Among a story's ids, in order, look for an earlier import of this same file."""
        files = defaultdict[str, _Earlier](_Earlier)
        for id in ids:
            if id.startswith(self._opening):
                file, _, content = id.partition("-")
                held = self._db.execute("SELECT 1 FROM events WHERE id = ? AND is_loose", [content])
                files[file].count(is_shared=bool(held.fetchone()))
        same = {name: file.shared for name, file in files.items() if file.is_same(self.loose)}
        self._file = max(same, key=same.__getitem__, default="")

    def __iter__(self) -> Iterator[Spooled]:
        file = self._file or self._opening + self._whole.hexdigest()
        rows = "SELECT id, is_loose, revises, body FROM events ORDER BY place, rowid"
        for id, is_loose, revises, body in self._db.execute(rows):
            event = NewEvent.model_validate_json(body)
            event.id = f"{file}-{id}" if is_loose else id
            yield event, revises.split()


def _fingerprint(event: NewEvent) -> str:
    """An editor may save accents and spaces in another form, which makes no new event."""
    if (text := normalize("NFKC", event.text)) != event.text:
        event = event.model_copy(update={"text": text})
    return event.fingerprint()


@dataclass
class _Earlier:
    """How the events of an earlier file, which opens with the same one, compare with this one's."""

    shared: int = 0
    missing: int = 0
    shared_later: int = 0
    """Those that are shared after the two have first differed."""

    def count(self, *, is_shared: bool) -> None:
        self.shared += is_shared
        self.missing += not is_shared
        self.shared_later += is_shared and self.missing > 0

    def is_same(self, events: int) -> bool:
        """Another episode parts from it for good. A corrected copy comes back to it."""
        is_older_copy = self.shared == events
        has_grown = self.missing <= SLIGHT * (self.shared + self.missing)
        return is_older_copy or has_grown or self.shared_later > self.missing
