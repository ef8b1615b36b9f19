"""SillyTavern's chats: perhaps a header, then one message on each line."""

from collections.abc import Iterable, Iterator

from pydantic import BaseModel, ConfigDict

from storymark_producers.files.reading import Line, Reading, checked
from storymark_schemas.chat import without_thinking

_HEADER = {"chat_metadata", "user_name", "character_name"}
# The values of `extra.type` on what the app itself, or its /comment command, put into a chat.
_NOTICES = {"comment", "generic", "help", "welcome", "empty", "assistant_note", "welcome_prompt"}


class _Extra(BaseModel):
    type: str | None = None
    tool_invocations: object = None


class _Message(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str
    mes: str | None
    """The chosen swipe. The others never happened."""
    is_user: bool | None = None
    is_system: bool | None = None
    """Hidden from the prompt, whoever said it."""
    send_date: str | None = None
    extra: _Extra | None = None


def is_chat(first: object) -> bool:
    return _is_header(first) or (isinstance(first, dict) and "mes" in first)


def read(values: Iterable[tuple[str, object]], reading: Reading) -> Iterator[Line]:
    for where, value in values:
        if _is_header(value):
            continue
        message = checked(_Message, value, where)
        extra, text = message.extra or _Extra(), message.mes or ""
        text = (text if message.is_user else without_thinking(text)).strip()
        if extra.type in _NOTICES or extra.tool_invocations:
            reading.left_out["notices"] += 1
        elif not text:
            reading.left_out["messages with no text"] += 1
        elif message.is_system and not reading.hidden:
            reading.left_out["hidden messages, which --hidden keeps"] += 1
        else:
            fields = {"actor": None if extra.type == "narrator" else message.name, "text": text}
            # Dates can run backwards, so they tell messages apart but do not order them.
            yield Line(
                where, fields, stamp=message.send_date or "", by_player=bool(message.is_user)
            )


def _is_header(value: object) -> bool:
    return isinstance(value, dict) and "mes" not in value and not _HEADER.isdisjoint(value)
