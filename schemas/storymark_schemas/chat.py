"""Live chat: a character's reply, and what a chat app sends to the proxy."""

from typing import Annotated, Self

from pydantic import BaseModel, Field, model_validator

from storymark_schemas.events import Witnesses
from storymark_schemas.fields import Name, Request, Text
from storymark_schemas.recall import Audience

MOST_MESSAGES = 20_000
VIA = "1.1 storymark"
"""In the `Via` header of each call to a model, so that the proxy can tell a call of our own."""

# The proxy and the importers share these, so that a chat which was imported is known by its lines.
CHARACTER, PLAYER = "Assistant", "User"
"""Those whom a chat does not name."""
THINK, THOUGHT = "<think>", "</think>"


def without_thinking(text: str) -> str:
    """Either tag may be missing."""
    return text.rpartition(THOUGHT)[2].partition(THINK)[0]


class ReplyRequest(Request):
    character: Name = Field(description="Who answers.")
    text: Text | None = Field(None, description="A line to append first, which they then answer.")
    actor: Name | None = Field(None, description="Who says that line.")
    audience: Audience = Field([], description="As in a recall. They witness line and reply.")
    witnesses: Witnesses | None = Field(
        None,
        description="Who else witnesses both. Left out: with an audience, nobody else; with a "
        "line, everyone; otherwise, those who witnessed the event that is answered.",
    )
    at: Name | None = Field(None, description="Story time, for both.")
    id: Annotated[Name, Field(max_length=190)] | None = Field(
        None,
        description="The reply's id. Sent again, it gives the stored reply and calls no model.",
    )
    stream: bool = Field(True, description="Server-sent events, or else one JSON object.")

    @model_validator(mode="after")
    def _actor_has_a_line(self) -> Self:
        if self.actor and not self.text:
            raise ValueError("`actor` is who says `text`; give both, or neither")
        return self


class Delta(BaseModel):
    """The next words of a reply."""

    text: str


class Replied(BaseModel):
    """A reply, as it is stored."""

    id: str
    position: int
    text: str


class Part(BaseModel):
    type: str
    text: str | None = None


class Message(BaseModel):
    role: str
    content: str | list[Part] | None = None
    name: str | None = None

    @property
    def text(self) -> str:
        text = self.content or ""
        if isinstance(text, list):
            text = "\n".join(part.text for part in text if part.type == "text" and part.text)
        return text.encode(errors="replace").decode()  # JavaScript can cut an emoji in half.


class ChatRequest(BaseModel):
    """A request to OpenAI's chat API. Every other field is passed on as it is."""

    messages: list[Message] = Field(min_length=1, max_length=MOST_MESSAGES)
    model: str | None = Field(None, description="Left out: the chat model.")
