"""Character cards and lorebooks, as a persona and pins."""

import re
from dataclasses import dataclass
from typing import Any, BinaryIO
from unicodedata import normalize

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, field_validator

from storymark_producers.files import card_files
from storymark_producers.files.reading import Reading, checked
from storymark_schemas.characters import NewPersona
from storymark_schemas.chat import PLAYER
from storymark_schemas.errors import InvalidInput
from storymark_schemas.fields import Name, digest, fold
from storymark_schemas.pins import NewPin

ANY_CHARACTER = "the character"

_MACRO = re.compile(r"(?P<user>\{\{user\}\}|<user>)|\{\{char\}\}|<bot>|<char>", re.I)
_FOR_THE_APP = re.compile(r"\{\{(?://[^{}]*|original|trim)\}\}|^@@.*\n?", re.I | re.M)
_PATTERN = re.compile(r"/.+/[a-z]*")


@dataclass
class Card:
    """A lorebook is a card with no name and no persona."""

    name: str | None
    persona: str | None
    lore: list[NewPin]


class _Written(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Entry(_Written):
    content: str | None
    keys: list[str] | str | None = Field(None, validation_alias=AliasChoices("keys", "key"))
    enabled: bool | None = None
    disable: bool | None = None


class _Book(_Written):
    entries: list[_Entry] | None = None

    @field_validator("entries", mode="before")
    @classmethod
    def _listed(cls, entries: object) -> object:
        """World Info keys them by number."""
        if isinstance(entries, dict):
            return [entries[uid] for uid in sorted(entries, key=lambda uid: (len(uid), uid))]
        return entries


class _Character(_Written):
    name: Name = Field(validation_alias=AliasChoices("name", "char_name"))
    nickname: str | None = None
    description: str | None = Field(
        None, validation_alias=AliasChoices("description", "char_persona")
    )
    personality: str | None = None
    scenario: str | None = Field(None, validation_alias=AliasChoices("scenario", "world_scenario"))
    character_book: _Book | None = None


def is_card(value: object) -> bool:
    match value:
        case {"spec": _, "data": _} | {"entries": _} | {"char_name": _}:
            return True
        case {"name": _, **rest}:
            return not {"description", "personality", "first_mes"}.isdisjoint(rest)
    return False


def read_file(file: BinaryIO, reading: Reading) -> Card:
    """From a PNG, a CHARX or JSON, on disk or in memory."""
    if not is_card(value := card_files.unpack(file)):
        raise InvalidInput("its JSON is neither a character card nor a lorebook.")
    return read(value, reading)


def read(value: Any, reading: Reading) -> Card:
    data = value.get("data", value) if "spec" in value else value
    if isinstance(data, dict) and "entries" in data:
        card = Card(None, None, _lore(checked(_Book, data), None, reading.character, reading))
    else:
        card = _card(checked(_Character, data), reading)
    if not (card.persona or card.lore):
        raise InvalidInput("it holds no description, personality, scenario or lore.")
    return card


def _card(written: _Character, reading: Reading) -> Card:
    name = checked(_Character, {"name": reading.character or written.name}).name
    called = reading.character or written.nickname or name
    parts = {
        "": written.description,
        "Personality: ": written.personality,
        "Scenario: ": written.scenario,
    }
    filled = ((label, _filled(text, called, reading)) for label, text in parts.items())
    persona = "\n\n".join(label + text for label, text in filled if text) or None
    lore = _lore(written.character_book or _Book(), name, called, reading)
    return Card(name, checked(NewPersona, {"persona": persona}).persona, lore)


def _lore(book: _Book, owner: str | None, called: str | None, reading: Reading) -> list[NewPin]:
    pins = []
    for number, entry in enumerate(book.entries or (), 1):
        is_on = entry.enabled is not False and not entry.disable
        if not (is_on and (text := _filled(entry.content, called, reading))):
            reading.left_out["lore entries that are off or empty"] += 1
            continue
        # An entry need not name its subject, and a search has only the text to go by.
        keys = [entry.keys] if isinstance(entry.keys, str) else entry.keys or []
        words = (_filled(key, called, reading) for key in keys if not _PATTERN.fullmatch(key))
        folded = text.casefold()
        if unsaid := [word for word in words if word.casefold() not in folded]:
            text = f"({', '.join(unsaid)}) {text}"
        id = "lore-" + digest(f"{fold(owner or '')}\n{normalize('NFKC', text)}")
        fields = {"id": id, "text": text, "witnesses": owner and [owner]}
        pins.append(checked(NewPin, fields, f"lore entry {number}"))
    return pins


def _filled(text: str | None, character: str | None, reading: Reading) -> str:
    def name(macro: re.Match[str]) -> str:
        if given := reading.user if macro["user"] else character:
            return given
        usual, option = (PLAYER, "--user") if macro["user"] else (ANY_CHARACTER, "--character")
        note = f'"{usual}" stands for a name that the file leaves open, and {option} gives.'
        if note not in reading.notes:
            reading.notes.append(note)
        return usual

    return _FOR_THE_APP.sub("", _MACRO.sub(name, (text or "").replace("\r\n", "\n"))).strip()
