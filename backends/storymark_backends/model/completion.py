"""A chat completion, and the reply inside it."""

import json
import re
from itertools import islice
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from storymark_schemas.errors import InvalidInput, Refused, UnusableReply

MOST_BRACES = 200


class Message(BaseModel):
    """Thinking that comes in a field of its own is not even read."""

    content: str | list[dict[str, Any]] | None = None
    refusal: str | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(str(p.get("text")) for p in self.content if p.get("type") == "text")
        return self.content or ""


class Choice(BaseModel):
    index: int | None = None
    message: Message | None = Field(None, validation_alias=AliasChoices("delta", "message"))
    finish_reason: str | None = None
    error: Any = None


class Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Completion(BaseModel):
    """Or one part of a streamed one."""

    choices: list[Choice] | None = None
    usage: Usage | None = None
    error: Any = None

    @property
    def choice(self) -> Choice:
        return next((choice for choice in self.choices or () if not choice.index), Choice())

    @property
    def message(self) -> Message:
        return self.choice.message or Message()

    @property
    def tokens_read(self) -> int:
        return (self.usage and self.usage.prompt_tokens) or 0

    def check_refusal(self, where: str) -> None:
        if self.choice.finish_reason == "content_filter" or self.message.refusal:
            raise Refused(f"{where} stopped at its content filter.")

    def parse[R: BaseModel](self, reply: type[R], where: str) -> R:
        if self.choice.finish_reason == "length":
            raise UnusableReply(f"{where} was cut off. See STORYMARK_REPLY_TOKENS.")
        if not self.message.text.strip():
            raise UnusableReply(f"{where} gave an empty reply.")
        if not (found := _last_object(self.message.text)):
            raise UnusableReply(f"{where} did not reply as asked: there is no whole JSON object.")
        try:
            return reply.model_validate_json(found)
        except ValidationError as error:
            cause = InvalidInput.of(error.errors())
            raise UnusableReply(f"{where} did not reply as asked: {cause}") from None


def _last_object(text: str) -> str | None:
    """The JSON object that ends a reply: after any thinking, inside any fence or pleasantry."""
    end = text.rfind("}") + 1
    for brace in islice(re.finditer(r'\{\s*"', text), MOST_BRACES):
        try:
            if json.JSONDecoder().raw_decode(text, brace.start())[1] != end:
                continue
        except ValueError, RecursionError:
            continue
        # A draft among its thoughts is no answer. Either tag may be missing.
        before, after = text[: brace.start()], text[end:].strip("` \n")
        thinking = "<think>" in before and "</think>" not in before
        return None if "</think>" in after or (thinking and after) else text[brace.start() : end]
    return None
