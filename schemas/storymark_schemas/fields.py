"""The checked strings that requests are made of, and how names are compared."""

import re
import unicodedata
from functools import lru_cache
from hashlib import blake2b
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

LONGEST_TEXT = 32_000

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class Request(BaseModel):
    # A misspelt `witnesses` would otherwise tell a secret to everyone.
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """The form in which names are compared: case, Unicode form and spacing do not count."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())
    return " ".join(folded.split())


def digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=10).hexdigest()


def _filled(text: str) -> str:
    if not text or text.isspace():
        raise ValueError("must not be empty")
    return text


def _name(name: str) -> str:
    name = _filled(name.strip())
    if _CONTROL.search(name):
        raise ValueError("must be one line, with no control characters")
    return name


def _story_name(name: str) -> str:
    if "/" in name or name in (".", ".."):
        raise ValueError("is part of a URL, so it cannot hold '/' or be '.' or '..'")
    return name


Name = Annotated[str, Field(max_length=200), AfterValidator(_name)]
StoryName = Annotated[Name, AfterValidator(_story_name)]
Text = Annotated[str, Field(max_length=LONGEST_TEXT), AfterValidator(_filled)]
Position = Annotated[int, Field(ge=0, lt=10**10)]
Question = Annotated[str, Field(max_length=500), AfterValidator(_filled)]
