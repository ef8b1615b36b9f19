"""Reading story files. A file's format is known by what it holds."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from storymark_producers.files import (
    card_files,
    cards,
    discord,
    jsonl,
    openai,
    script,
    sillytavern,
    text,
)
from storymark_producers.files.cards import Card
from storymark_producers.files.reading import Line, Reading
from storymark_schemas.errors import InvalidInput

_JSON = re.compile(r'\s*(\[\s*(\{|$)|\{\s*("|$))')
_DISCORD_AS_TEXT = re.compile(r"=+\nGuild: |AuthorID,Author,Date,")
_HTML = re.compile(r"\s*<(!doctype )?html", re.I)


def is_export(path: Path) -> bool:
    return b'"storymark_export"' in _start(path)


def read(path: Path, reading: Reading) -> Card | Iterator[Line]:
    if card_files.is_packed(_start(path)):
        with path.open("rb") as file:
            return cards.read_file(file, reading)
    head = text.head(path)
    if path.suffix.lower() in (".jsonl", ".ndjson", ".json") or _JSON.match(head):
        return discord.read(path, reading) if discord.is_export(head) else _json(path, reading)
    # These would pass for scripts, with the wrong speakers.
    if _DISCORD_AS_TEXT.match(head) or _HTML.match(head):
        raise InvalidInput("it is HTML, or a Discord export as text or CSV. Export it as JSON.")
    events = script.read(text.lines(path), reading.titles.append)
    return (Line(f"line {number}", fields) for number, fields in events)


def _json(path: Path, reading: Reading) -> Card | Iterator[Line]:
    rest = text.values(path)
    if not (first := next(rest, None)):
        return iter(())
    value, values = first[1], chain([first], rest)
    if isinstance(value, dict) and "text" in value:
        return jsonl.read(values)
    if sillytavern.is_chat(value):
        return sillytavern.read(values, reading)
    if openai.is_chat(value):
        return openai.read(values, reading)
    if cards.is_card(value):
        if second := next(rest, None):
            raise InvalidInput(f"{second[0]} follows a card. Give each card its own file.")
        return cards.read(value, reading)
    if path.suffix.lower() == ".json":
        raise InvalidInput(
            "its JSON is not a Discord export, a SillyTavern chat, OpenAI messages, a character "
            'card, a lorebook, or events such as {"text": "..."}.'
        )
    return jsonl.read(values)


def _start(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        raise InvalidInput("it is not a file.")  # A pipe could not be read a second time.
    with path.open("rb") as file:
        return file.read(40)
