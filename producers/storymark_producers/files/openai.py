"""OpenAI's chat messages: a request, a bare list, or one chat or one message on each line."""

from collections.abc import Iterable, Iterator

from storymark_producers.files.reading import Line, Reading, checked
from storymark_schemas.chat import CHARACTER, PLAYER, Message, without_thinking
from storymark_schemas.errors import InvalidInput
from storymark_schemas.fields import fold

_NOT_STORY = ("system", "developer", "tool", "function")


def is_chat(first: object) -> bool:
    match first:
        case {"messages": _} | {"role": _}:
            return True
    return False


def read(values: Iterable[tuple[str, object]], reading: Reading) -> Iterator[Line]:
    names = {"user": reading.user or PLAYER, "assistant": reading.character or CHARACTER}
    for where, value in _messages(values, reading):
        message = checked(Message, value, where)
        role = fold(message.role)
        by_player = role == "user"
        if role in _NOT_STORY:
            reading.left_out["instructions and tool results"] += 1
        elif role not in names:
            raise InvalidInput(f"{where}: the role {message.role!r} is not user or assistant.")
        elif text := _text(message, by_player=by_player):
            fields = {"actor": message.name or names[role], "text": text}
            yield Line(where, fields, by_player=by_player)
        else:
            reading.left_out["messages with no text"] += 1


def _text(message: Message, *, by_player: bool) -> str:
    """Any part with a text counts: other APIs call it `input_text` or `output_text`."""
    parts = message.content if isinstance(message.content, list) else []
    text = "\n".join(part.text for part in parts if part.text) or message.text
    return (text if by_player else without_thinking(text)).strip()


def _messages(
    values: Iterable[tuple[str, object]], reading: Reading
) -> Iterator[tuple[str, object]]:
    chats = 0
    for where, value in values:
        match value:
            case {"messages": [*messages]}:
                chats += 1
                for count, message in enumerate(messages, 1):
                    yield f"message {count} of the chat at {where}", message
            case {"role": _}:
                yield where, value
            case _:
                raise InvalidInput(f"{where} must hold a list of `messages`.")
    if chats > 1:
        reading.notes.append(f"The file's {chats:,} chats follow one another in the story.")
