"""OpenAI's chat messages: a request, a bare list, or one chat or one message on each line."""

from collections.abc import Iterable, Iterator

from storymark_producers.files.reading import (
    CHARACTER,
    USER,
    Line,
    Reading,
    checked,
    without_thinking,
)
from storymark_schemas.chat import Message
from storymark_schemas.errors import InvalidInput

_NOT_STORY = ("system", "developer", "tool", "function")


def is_chat(first: object) -> bool:
    match first:
        case {"messages": _} | {"role": _, "content": _} | [{"role": _}, *_]:
            return True
    return False


def read(values: Iterable[tuple[int, object]], reading: Reading) -> Iterator[Line]:
    names = {"user": reading.user or USER, "assistant": reading.character or CHARACTER}
    for where, value in _messages(values, reading):
        message = checked(Message, value, where)
        by_player = message.role == "user"
        if message.role in _NOT_STORY:
            reading.left_out["instructions and tool results"] += 1
        elif message.role not in names:
            raise InvalidInput(f"{where}: the role {message.role!r} is not user or assistant.")
        elif text := (message.text if by_player else without_thinking(message.text)).strip():
            fields = {"actor": message.name or names[message.role], "text": text}
            yield Line(where, fields, by_player=by_player)
        else:
            reading.left_out["messages with no text"] += 1


def _messages(
    values: Iterable[tuple[int, object]], reading: Reading
) -> Iterator[tuple[str, object]]:
    chats = 0
    for number, value in values:
        match value:
            case {"messages": [*messages]} | [*messages]:
                chats += 1
                for count, message in enumerate(messages, 1):
                    yield f"message {count} of the chat at line {number}", message
            case {"role": _}:
                yield f"line {number}", value
            case _:
                raise InvalidInput(f"line {number} must hold a list of `messages`.")
    if chats > 1:
        reading.notes.append(f"The file's {chats:,} chats follow one another in the story.")
