"""Story text as it goes into a prompt: one line for each event, and what that costs."""

import re
from collections.abc import Iterable, Sequence

from storymark_backends.index.words import HAN, HANGUL, KANA, terms
from storymark_schemas.events import Event
from storymark_schemas.recall import Fact

SCENE = 10
"""Events in a scene, as in `recall.lua`."""

_SCRIPTS = {
    "Korean": re.compile(f"[{HANGUL}]"),
    "Japanese": re.compile(f"[{KANA}]"),
    "Chinese": re.compile(f"[{HAN}]"),
    "other": re.compile(f"[^\\W\\d_{HANGUL}{KANA}{HAN}]"),
}
_REPORTED = re.compile(
    r"\b(?:say|said|claim|ask|tell|told|explain|promis|admit|insist|accus|den[iy]|accord)"
    r"|말[했한하]|주장|说|說|声称|と言|と話"
)


def tokens(text: str) -> int:
    """A cautious guess for any tokenizer: a third for an ASCII character, 1.5 for a Chinese one."""
    extra_bytes = 0 if text.isascii() else len(text.encode()) - len(text)
    return (5 * len(text) + 9 * extra_bytes + 14) // 15


def flat(text: str) -> str:
    """On one line, so that it cannot pose as a heading, another event or a chat template's mark."""
    return " ".join(text.split()).replace("<|", "< |")


def clip(text: str, most_tokens: int) -> str:
    if (size := tokens(text)) <= most_tokens:
        return text
    while text and size >= most_tokens:
        text = text[: len(text) * max(most_tokens - 2, 0) // size]
        size = tokens(text + "…")
    return text + "…"


def spoken(event: Event) -> str:
    return f"{event.actor}: {event.text}" if event.actor else event.text


def line(event: Event) -> str:
    return flat(f"({event.at}) {spoken(event)}" if event.at else spoken(event))


def fact_line(fact: Fact) -> str:
    """Models sometimes write a claim down as true, so one that credits no speaker is given one."""
    text = fact.text
    if fact.speaker and f"{fact.speaker}:" not in text and not _REPORTED.search(text):
        text = f"According to {fact.speaker}: {text}"
    return flat(f"({fact.at}) {text}" if fact.at else text)


def cost(event: Event) -> int:
    return tokens(line(event)) + 4  # Its number, and the line break.


def take(events: Iterable[Event], budget: int) -> list[Event]:
    """The first events that fit; always one, since an event is never split."""
    taken: list[Event] = []
    for event in events:
        budget -= cost(event)
        if budget < 0 and taken:
            break
        taken.append(event)
    return taken


def take_last(events: Sequence[Event], budget: int) -> list[Event]:
    return take(reversed(events), budget)[::-1]


def chunks(events: Sequence[Event], budget: int) -> list[list[Event]]:
    found = []
    while events:
        found.append(take(events, budget))
        events = events[len(found[-1]) :]
    return found


def names(text_terms: set[int], name: str) -> bool:
    """Whether the text with these terms has this name in it."""
    wanted = terms(name)
    return bool(wanted) and wanted <= text_terms


def language(texts: Iterable[str]) -> str | None:
    """Korean, Japanese or Chinese: asked only for "the same language", models drift to English."""
    text = "".join(texts)
    counts = {name: len(letters.findall(text)) for name, letters in _SCRIPTS.items()}
    # One of their characters says about as much as three Latin letters.
    if 3 * (counts["Korean"] + counts["Japanese"] + counts["Chinese"]) <= counts["other"]:
        return None
    if counts["Korean"] > counts["Japanese"] + counts["Chinese"]:
        return "Korean"
    return "Japanese" if 10 * counts["Japanese"] > counts["Chinese"] else "Chinese"
