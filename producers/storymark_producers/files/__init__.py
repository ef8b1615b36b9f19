"""Reading story files. Each format turns numbered lines into the fields of events."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path

from pydantic import ValidationError

from storymark_producers.files import jsonl, script
from storymark_schemas.errors import InvalidInput
from storymark_schemas.events import NewEvent
from storymark_schemas.fields import digest

# An id is made from the event and from this many at the file's start. So it outlasts renaming,
# growing and later edits, while "Yes." in another episode's file is still another event.
OPENING = 10

_JSON = re.compile(r'\s*(\[\s*(\{|$)|\{\s*("|$))')


def is_export(path: Path) -> bool:
    return path.is_file() and any(
        '"storymark_export"' in line[:40] for _, line in islice(_lines(path), 1)
    )


def read_events(
    path: Path, on_title: Callable[[str], None] = lambda _: None
) -> Iterator[tuple[int, NewEvent, bool]]:
    """Each event, between its line number and whether the file gave its id.

    Any other id is the same every time.
    """
    opening, repeats = "", Counter[str]()
    for count, (number, fields) in enumerate(_fields(path, on_title)):
        try:
            event = NewEvent.model_validate(fields)
        except ValidationError as error:
            raise InvalidInput.of(error.errors(), f"line {number}") from None
        if count < OPENING:
            opening = digest(opening + event.fingerprint())
        if not (has_id := event.id is not None):
            content = digest(opening + event.fingerprint())
            repeats[content] += 1
            event.id = content if repeats[content] == 1 else f"{content}-{repeats[content]}"
        yield number, event, has_id


def _fields(path: Path, on_title: Callable[[str], None]) -> Iterator[tuple[int, object]]:
    lines = _lines(path)
    first = next((line for line in lines if line[1].strip()), None)
    if first:
        is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json") or _JSON.match(first[1])
        rest = chain([first], lines)
        yield from jsonl.read(rest) if is_json else script.read(rest, on_title)


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    not_utf8 = InvalidInput("it is not UTF-8 text. Save it as UTF-8.")
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                if "\0" in line:
                    raise not_utf8
                yield number, line.rstrip("\n")
    except UnicodeDecodeError:
        raise not_utf8 from None
    except OSError as error:
        raise InvalidInput(f"{error.strerror}.") from None
