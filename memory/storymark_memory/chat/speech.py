"""What a character said, out of all that a model wrote."""

import re
from collections.abc import Iterable

from storymark_schemas.chat import THINK, without_thinking


def own_words(text: str, name: str, others: Iterable[str], *, whole: bool) -> str:
    """Up to where it speaks for another. Until it is `whole`, it stops short of what may yet be."""
    label, theirs = f"{name}:", [f"\n{other}:" for other in others]
    text = without_thinking(text).lstrip()
    if not whole and label.startswith(text):
        return ""
    text = text.removeprefix(label).lstrip()
    if theirs:
        text = re.split("|".join(map(re.escape, theirs)), text, maxsplit=1)[0]
    for mark in () if whole else (THINK, *theirs):
        if (at := text.rfind(mark[0])) >= 0 and mark.startswith(text[at:]):
            text = text[:at]
    return text.rstrip()
