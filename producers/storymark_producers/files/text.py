"""A file as text: by lines, as JSON values, or as one long JSON list. Each has a limit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import ijson
import orjson

from storymark_schemas.errors import InvalidInput

LARGEST = 32 * 2**20
"""Of what is read in one piece: a line, a JSON document, an item of a list, a card."""
TOO_LARGE = f"is larger than {LARGEST >> 20} MB, the limit"
DEEPEST = 5000
HEAD = 2**16


def head(path: Path) -> str:
    with _opened(path) as file:
        if "\0" in (text := file.read(HEAD)):
            raise InvalidInput("it is not UTF-8 text, for it holds zero bytes. Save it as UTF-8.")
        return text


def lines(path: Path) -> Iterator[tuple[int, str]]:
    with _opened(path) as file:
        for number, line in enumerate(iter(partial(file.readline, LARGEST + 1), ""), 1):
            if len(line) > LARGEST:
                raise InvalidInput(f"line {number} {TOO_LARGE}.")
            if "\0" in line:
                raise InvalidInput(f"line {number} holds a zero byte, so the file is damaged.")
            yield number, line.rstrip("\n")


def values(path: Path) -> Iterator[tuple[str, Any]]:
    """Each JSON value after its place, whether they are in a list or one on each line."""
    for number, value in _documents(path):
        if isinstance(value, list):
            for count, item in enumerate(value, 1):
                yield f"item {count} of the list at line {number}", item
        else:
            yield f"line {number}", value


def _documents(path: Path) -> Iterator[tuple[int, Any]]:
    filled = ((number, line) for number, line in lines(path) if line.strip())
    if not (first := next(filled, None)):
        return
    is_jsonl = path.suffix.lower() in (".jsonl", ".ndjson") and first[1].strip() not in "[{"
    if is_jsonl or _is_whole(first[1]):
        yield from ((number, parsed(line, number)) for number, line in chain([first], filled))
    elif path.stat().st_size > LARGEST:
        raise InvalidInput(f"line {first[0]} is no whole JSON value, and the file {TOO_LARGE}.")
    else:
        with _opened(path) as file:
            yield first[0], parsed(file.read())


def parsed(text: str | bytes, first_line: int = 1) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InvalidInput(
            f"line {line} is not valid JSON: {error.msg} at column {error.colno}."
        ) from None


def items(path: Path, key: str) -> Iterator[Any]:
    """The items of the list under a document's `key`, of which few are in memory at once."""
    with _opened(path) as file:
        feed = _Feed(file.read)
        try:
            for item in ijson.items(feed, f"{key}.item", use_float=True):
                feed.size = feed.depth = 0
                yield item
        except ijson.JSONError as error:
            said = error.args[0]
            cause = said.decode(errors="replace") if isinstance(said, bytes) else said
            cause = cause.splitlines()[0].rstrip(".")
            raise InvalidInput(f"line {line_of(path, key)} is not valid JSON: {cause}.") from None


def line_of(path: Path, key: str, index: int | None = None) -> int:
    """Where an item starts, or else the JSON breaks. It is slow, so only a fault asks."""
    with _opened(path) as file, suppress(ijson.JSONError):
        feed, item, count = _Feed(file.readline), f"{key}.item", 0
        for prefix, event, _ in ijson.parse(feed, use_float=True):
            if prefix == item and event not in ("map_key", "end_map", "end_array"):
                if count == index:
                    break
                count, feed.size, feed.depth = count + 1, 0, 0
    return feed.line


class _Feed:
    """Hands text to ijson, which neither counts lines nor limits an item."""

    def __init__(self, read: Callable[[int], str]) -> None:
        self._read, self._next_line = read, 1
        self.line, self.size, self.depth = 1, 0, 0

    def read(self, size: int) -> bytes:
        if piece := self._read(size).encode():
            self.line, self._next_line = self._next_line, self._next_line + piece.count(b"\n")
        self.size += len(piece)
        # Brackets in strings count too, which is why the limit is so far above any real depth.
        self.depth += sum(map(piece.count, b"[{")) - sum(map(piece.count, b"]}"))
        if self.size > LARGEST:
            raise InvalidInput(f"the item around line {self.line} {TOO_LARGE}.")
        if self.depth > DEEPEST:
            raise InvalidInput(f"after line {self.line} it nests over {DEEPEST:,} deep, the limit.")
        return piece


def _is_whole(line: str) -> bool:
    with suppress(orjson.JSONDecodeError):
        orjson.loads(line)
        return True
    return False


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise InvalidInput("it is not UTF-8 text. Save it as UTF-8.") from None
