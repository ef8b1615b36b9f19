"""DiscordChatExporter's JSON: one channel or thread, of any size."""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from storymark_producers.files import text
from storymark_producers.files.reading import Line, Reading
from storymark_schemas.errors import InvalidInput
from storymark_schemas.fields import fold

# The numbers are replies to commands. Other types hold filler, such as "Joined the server."
SPOKEN = ("Default", "Reply", "20", "23")

_MESSAGES = re.compile(r'"messages"\s*:\s*\[')
_GUILD_OR_AUTHOR = re.compile(r'"(guild|author)"\s*:\s*\{')
_MENTION = re.compile(r"<@!?(\d+)>")
_EMOJI = re.compile(r"<a?(:\w+:)\d+>")
_PLURALKIT_COMMAND = re.compile(r"pk[;!]", re.I)
_PLURALKIT_REPLY = "[Reply to:]"


def event_id(message_id: int | str) -> str:
    """Discord tells of an edit or a deletion by the message's id alone."""
    return f"discord-{message_id}"


class _Exported(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _User(_Exported):
    id: str
    name: str
    nickname: str | None = None
    is_bot: bool | None = Field(None, alias="isBot")

    @property
    def shown(self) -> str:
        return (self.nickname or "").strip() or self.name


class _EmbedField(_Exported):
    name: str | None = None
    value: str | None = None


class _Embed(_Exported):
    title: str | None = None
    url: str | None = None
    description: str | None = None
    fields: list[_EmbedField] | None = None


class _Forwarded(_Exported):
    content: str | None = None


class _Message(_Exported):
    id: Annotated[str, Field(pattern=r"^\d+$")]
    type: str
    timestamp: datetime
    edited: str | None = Field(None, alias="timestampEdited")
    content: str | None
    author: _User
    embeds: list[_Embed] | None = None
    mentions: list[_User] | None = None
    forwarded: _Forwarded | None = Field(None, alias="forwardedMessage")


def is_export(head: str) -> bool:
    return bool(_MESSAGES.search(head) and _GUILD_OR_AUTHOR.search(head))


def read(path: Path, reading: Reading) -> Iterator[Line]:
    people = _People()
    for index, item in enumerate(text.items(path, "messages")):
        try:
            message = _Message.model_validate(item)
        except ValidationError as error:
            line = text.line_of(path, "messages", index)
            raise InvalidInput.of(error.errors(), f"the message at line {line}") from None
        if message.type not in SPOKEN:
            reading.left_out[f"notices of the type {message.type}"] += 1
        elif not (said := _said(message)):
            reading.left_out["messages with no text"] += 1
        elif _PLURALKIT_COMMAND.match(said):
            reading.left_out["PluralKit commands"] += 1
        else:
            yield Line(
                f"message {message.id}",
                {"id": event_id(message.id), "actor": people.name(message.author), "text": said},
                revises=("text",) if message.edited else (),
                order=message.timestamp.timestamp(),
            )


class _People:
    """One name for each person, and one person for each name."""

    def __init__(self) -> None:
        self._names, self._taken = dict[str, str](), set[str]()

    def name(self, user: _User) -> str:
        if user.is_bot:  # A webhook posts as many characters under one id.
            return user.shown
        if user.id not in self._names:
            names = (user.shown, f"{user.shown} ({user.name})")
            name = next((n for n in names if fold(n) not in self._taken), f"{names[0]} ({user.id})")
            self._names[user.id] = name
            self._taken.add(fold(name))
        return self._names[user.id]


def _said(message: _Message) -> str:
    parts = [message.content]
    if message.forwarded and message.forwarded.content:
        parts.append(f"(forwarded) {message.forwarded.content}")
    for embed in message.embeds or ():
        is_preview = not message.author.is_bot or (embed.url and "://" in (message.content or ""))
        if not (is_preview or _PLURALKIT_REPLY in (embed.description or "")):
            fields = (": ".join(filter(None, [f.name, f.value])) for f in embed.fields or ())
            parts += [embed.title, embed.description, *fields]
    said = "\n".join(filter(None, parts)).strip()
    if "<" not in said:
        return said
    names = {user.id: f"@{user.shown}" for user in message.mentions or ()}
    return _EMOJI.sub(r"\1", _MENTION.sub(lambda found: names.get(found[1], found[0]), said))
