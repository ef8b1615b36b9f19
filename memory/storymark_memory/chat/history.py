"""The story in a chat app's request, apart from its instructions and examples."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Literal, NamedTuple

from storymark_backends.store.chats import DIGEST
from storymark_schemas.chat import CHARACTER, PLAYER, Message, without_thinking
from storymark_schemas.fields import fold

MOST_SAID = 2000

# SillyTavern's stock prompts, which other apps have taken over.
_START = re.compile(r"\[Start a new (?:chat|group chat\. Group members: (.{1,2000}?))\]", re.I)
_MAIN = re.compile(
    r"Write (.{1,100}?)'s next reply in a fictional chat between .{1,2000} and (.{1,100}?)\.$", re.M
)
_NUDGE = re.compile(
    r"\[(?:(?P<more>Continue (?:your last|the following) message)"
    r"|(?P<player>Write your next reply from the point of view of)"
    r"|Write the next reply only as (?P<next>.{1,100}?)\.(?=\]))[^\]]{0,32000}\]"
)
_EXAMPLES, _SUMMARY = "[Example Chat]", "[Summary:"
_ROLES = ("user", "assistant")

Task = Literal["reply", "continue", "aside"]
"""A new line; more of the last one; or no part of the story, such as a summary."""


class Said(NamedTuple):
    digest: str
    by_player: bool
    actor: str
    text: str

    @classmethod
    def of(cls, text: str, actor: str, *, by_player: bool = False) -> Said:
        """Apps trim and rewrap what they send back, so spacing does not count."""
        text = text.strip()
        digest = blake2b(text.encode().translate(None, b" \t\r\n"), digest_size=DIGEST // 2)
        return cls(digest.hexdigest(), by_player, actor, text)


@dataclass
class History:
    character: str
    card: list[str]
    """The parts of the app's prompt that are about the character."""
    said: list[Said]
    task: Task
    late: int
    """The index of the message before which memory goes."""


def read(messages: Sequence[Message], character: str | None, player: str | None) -> History:
    texts = [message.text for message in messages]
    start, members = _start(messages, texts)
    prompt = [
        text.partition(_EXAMPLES)[0]
        for message, text in zip(messages[:start], texts, strict=False)
        if message.role in ("system", "developer") and not message.name
    ]
    main = next(filter(None, map(_MAIN.search, prompt)), None)
    plain = [_without_nudges(text) if "[" in text else text for text in texts]
    turns = [i for i in range(start, len(messages)) if _is_turn(messages[i], plain[i])]
    last = turns[-1] if turns else len(messages)
    nudges = [found for text in texts[last:] for found in _NUDGE.finditer(text)]
    asked = {name: value for found in nudges for name, value in found.groupdict().items() if value}
    speakers = [messages[i].name for i in turns if messages[i].role == "assistant"]
    character = character or _name(asked.get("next"), main and main[1], *speakers[-1:], CHARACTER)
    player = player or _name(main and main[2], PLAYER)

    cast = [character, player, *members]
    said = [_said(messages[i], plain[i], cast) for i in turns[-MOST_SAID:]]
    said = [line for line in said if line.text]
    if len(said) > 1 and said[-2].by_player and _is_note(said[-1]):
        said.pop()

    task: Task = "reply"
    instructed = any(m.role != "assistant" for m in messages[last + 1 :])
    if not said or "player" in asked:
        task = "aside"
    elif "more" in asked or not (said[-1].by_player or instructed or asked):
        task = "continue"
    elif not (said[-1].by_player or asked or messages[-1].role == "tool"):
        task = "aside"  # If it is a line after all, it comes back in the next history.
    late = max((i for i in turns if messages[i].role == "user"), default=last)
    return History(character, _card(prompt, character), said, task, late)


def _start(messages: Sequence[Message], texts: list[str]) -> tuple[int, list[str]]:
    """Where the history begins, and the members of a group chat."""
    for i, text in enumerate(texts):
        if found := _START.search(text):
            if messages[i].role == "user" and any(m.role == "assistant" for m in messages[:i]):
                continue  # A player's own words.
            members = [_name(name, CHARACTER) for name in found[1].split(", ")] if found[1] else []
            # Merged into one message, a history can no longer be told from its prompt.
            if messages[i].role != "user" or len(messages) == 1:
                return i + 1, members
            texts[i] = text[found.end() :]
            return i, members
    return next((i for i, m in enumerate(messages) if m.role in _ROLES), len(messages)), []


def _is_turn(message: Message, text: str) -> bool:
    if message.role not in _ROLES or (message.name or "").startswith("example_"):
        return False
    return bool(text) and not text.isspace()


def _without_nudges(text: str) -> str:
    """Prompt post-processing gives them the user's role, or joins them to the user's line."""
    return _NUDGE.sub("", _START.sub("", text))


def _said(message: Message, text: str, cast: list[str]) -> Said:
    by_player = message.role == "user"
    text = text if by_player else without_thinking(text)
    actor = _name(message.name, cast[by_player]) if message.name else cast[by_player]
    # Only the app labels speakers. A player cannot speak as a character by typing their name.
    label, _, rest = text.partition(": ")
    if rest and (label == actor or (label in cast[2:] and not by_player)):
        actor, text = label, rest
    return Said.of(text, actor, by_player=by_player)


def _is_note(said: Said) -> bool:
    return said.by_player and said.text.startswith("[") and said.text.endswith("]")


def _name(*names: str | None) -> str:
    """The first that can be one."""
    return next(n.strip()[:200] for n in names if n and n.strip() and n.isprintable())


def _card(prompt: list[str], character: str) -> list[str]:
    parts = [part for text in prompt if (part := _MAIN.sub("", text).strip())]
    parts = [part for part in parts if not (_START.fullmatch(part) or part.startswith(_SUMMARY))]
    name = fold(character)
    return [part for part in parts if name in part.casefold()] or parts
