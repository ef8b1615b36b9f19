"""Plain scripts: `NAME: line`. A line with no name is narration, and everyone witnesses all."""

import re
from collections.abc import Callable, Iterable, Iterator

from storymark_schemas.errors import InvalidInput
from storymark_schemas.fields import LONGEST_TEXT

MOST_NAME_WORDS = 4
LONGEST_TITLE = 80

_SPEECH = re.compile(
    r"""\s*(?:\[(?P<at>[^\]]{1,80})\]\s*)?           # [Day 3]
    (?P<bold>\*\*|__)?
    (?P<actor>[^\W_][^:：()（）\[\]"“「!?！？。，,*]{0,40}?)
    \s*(?P<aside>[(（\[][^:：]{0,80}[)）\]])?             # (whispering)
    (?(bold)(?:(?P=bold)\s*[:：]|[:：]\s*(?P=bold))|\s*[:：])
    (?!//)(?!(?<=\d.)\d)                                # Neither a URL nor 10:30.
    \s*(?P<text>.*)""",
    re.VERBOSE,
)
_SENTENCE_END = re.compile(r"""[.!?…。！？~*)\]"”」’']$""")
_RULE = re.compile(r"[\s\-=_*#~]+")


def read(
    lines: Iterable[tuple[int, str]], on_title: Callable[[str], None]
) -> Iterator[tuple[int, object]]:
    title: list[tuple[int, dict[str, str]]] | None = []
    for number, fields in _events(lines):
        if title is not None and "actor" not in fields:
            title.append((number, fields))
            continue
        # Before the first speech, sentences are narration; a title is no sentence.
        for start, opening in title or []:
            if _SENTENCE_END.search(opening["text"]) or len(opening["text"]) > LONGEST_TITLE:
                yield start, opening
            else:
                on_title(opening["text"])
        title = None
        yield number, fields
    if title:
        raise InvalidInput("it is neither JSONL nor a script: no line reads `NAME: what is said`.")


def _events(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, dict[str, str]]]:
    start, event, open_ended = 0, dict[str, str](), False
    for number, line in lines:
        if not line or _RULE.fullmatch(line):
            open_ended = False
            continue
        speech = _speech(line)
        if event and not speech and (not event["text"] or (open_ended and _goes_on(event, line))):
            event["text"] = f"{event['text']} {line.strip()}".lstrip()
            if len(event["text"]) > LONGEST_TEXT:
                raise InvalidInput(
                    f"line {start} runs on for over {LONGEST_TEXT:,} characters, the limit. "
                    "Break it up with an empty line."
                )
        else:
            if event:
                yield start, event
            start, event = number, speech or {"text": line.strip()}
        open_ended = True
    if event:
        yield start, event


def _speech(line: str) -> dict[str, str] | None:
    found = _SPEECH.fullmatch(line.rstrip())
    if not found or not _is_name(found["actor"].split()):
        return None
    text = " ".join(filter(None, [found["aside"], found["text"]]))
    return {"actor": found["actor"], "text": text} | ({"at": found["at"]} if found["at"] else {})


def _is_name(words: list[str]) -> bool:
    """Such as "Old man" or "Captain of the Guard", but not "The sign reads" or "She says"."""
    is_clause = words[-1].islower() and (len(words) > 2 or words[0] in ("He", "She", "It", "They"))
    return len(words) <= MOST_NAME_WORDS and not is_clause


def _goes_on(event: dict[str, str], line: str) -> bool:
    """Whether a line is the rest of the one above: indented, or wrapped in mid-sentence."""
    if line.lstrip()[0] in "[(*":
        return False
    wrapped = len(event["text"]) > 50 and not _SENTENCE_END.search(event["text"])
    return line[0].isspace() or line[0].islower() or wrapped
