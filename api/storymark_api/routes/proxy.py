"""OpenAI's chat API, with memory: the chat model's own, but for one message more."""

import re
from collections.abc import AsyncGenerator, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote_to_bytes

import structlog
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field, ValidationError, field_validator

from storymark_api.problems import problem_of
from storymark_api.routes.checked import CheckedRoute, check_reach, key_of, needs
from storymark_api.routes.common import backends_of
from storymark_api.streaming import EVENT_STREAM, UNBUFFERED, Attended, Head
from storymark_backends.backends import Backends
from storymark_memory.chat import history
from storymark_memory.chat.finding import Whose
from storymark_memory.chat.following import Turn
from storymark_schemas.chat import VIA, ChatRequest
from storymark_schemas.errors import InvalidInput, StorymarkError, TooMany
from storymark_schemas.fields import Name, StoryName

if TYPE_CHECKING:
    from storymark_backends.model.chat import Answer

STORY_HEADER = "x-storymark-story"

_PASSED_ON = re.compile(r"content-type|retry-after(-ms)?|x-should-retry|x-ratelimit-.*")
_MISPLACED = re.compile(r"alternate|system (message|role|prompt)", re.I)

logger = structlog.get_logger()
router = APIRouter(route_class=CheckedRoute)

Json = dict[str, Any]


class Headers(BaseModel):
    story: StoryName | None = Field(None, alias=STORY_HEADER)
    character: Name | None = Field(None, alias="x-storymark-character")
    audience: Name | None = Field(None, alias="x-storymark-audience")

    @field_validator("*", mode="before")
    @classmethod
    def _decoded(cls, value: str) -> str | None:
        """Names come as UTF-8 or Latin-1, or percent-encoded from clients that can send neither."""
        if "{{" in value:
            raise ValueError("still holds a macro, which the chat app has not filled in")
        with suppress(UnicodeError):
            value = unquote_to_bytes(value.encode("latin-1")).decode()
        return value or None


_HEADERS = [
    {"name": field.alias, "in": "header", "schema": {"type": "string"}}
    for field in Headers.model_fields.values()
]


@router.get("/v1/models", openapi_extra=needs("chat"))
async def models(request: Request) -> Response:
    """Those that the chat model's server lists."""
    backends = _unless_looped(request)
    async with backends.chat.models() as answer:
        body = b"".join([part async for part in _parts(backends, answer)])
    return Response(body, answer.response.status_code, _head(answer).headers)


@router.post(
    "/v1/chat/completions",
    responses={200: {"content": {EVENT_STREAM: {}}}},
    openapi_extra={**needs("chat"), "parameters": _HEADERS},
)
async def chat_completions(request: Request, body: ChatRequest) -> Response:
    """Add a recall to the prompt, pass it on, and keep a story in step with its history."""
    try:
        headers = Headers.model_validate(dict(request.headers))
    except ValidationError as error:
        raise InvalidInput.of(error.errors()) from None
    backends, key = _unless_looped(request), key_of(request)
    if headers.story:
        check_reach(key, headers.story)
    audience = [headers.audience] if headers.audience else []
    whose = Whose(headers.story, audience, key.prefix if key else "")
    sent = {**await request.json(), "model": body.model or backends.chat.name}
    found = history.read(body.messages, headers.character, headers.audience)
    return Attended(_answer(backends, whose, found, sent))


def _unless_looped(request: Request) -> Backends:
    if request.headers.get("via") == VIA:
        raise InvalidInput(
            "Storymark is set to call itself. In its own settings, OPENAI_BASE_URL must be the "
            "model's address; only the chat app takes the proxy's."
        )
    return backends_of(request)


async def _answer(
    backends: Backends, whose: Whose, found: history.History, sent: Json
) -> AsyncGenerator[Head | bytes]:
    model, turn, memory = backends.chat, None, ""
    async with model.going_first():
        if found.said and await (followed := Turn(backends, whose, found)).follow():
            turn, memory = followed, await followed.memory()
        elif capped := (await backends.store.chats.speaker("", [found.character])).capped:
            raise TooMany(capped)

        prompts = _with_memory(sent["messages"], memory, found.late)
        for messages in prompts:
            async with model.complete({**sent, "messages": messages}) as answer:
                if messages is not sent["messages"] and await _is_refused_for_memory(answer):
                    logger.warning("the chat model refused a prompt with memory in it")
                    continue
                named = {STORY_HEADER: quote(turn.chat.story, safe=" ")} if turn else {}
                async for part in _relay(backends, answer, turn, named):
                    yield part
                return


async def _relay(
    backends: Backends, answer: Answer, turn: Turn | None, headers: dict[str, str]
) -> AsyncGenerator[Head | bytes]:
    head: Head | None = _head(answer, headers)
    try:
        async for part in _parts(backends, answer):
            if turn and answer.whole:  # Before the app sees the end, and sends its next request.
                await turn.keep(answer.text)
                await turn.take_card()
                turn = None
            if head:
                yield head
                head = None
            yield part
    except StorymarkError as error:
        if head:
            raise
        yield b"data: %b\n\n" % bytes(problem_of(error).body)
    if head:
        yield head


def _with_memory(messages: list[Json], memory: str, late: int) -> Iterator[list[Json]]:
    """Each way to send it, best first. It goes late, so that a server's prefix cache holds."""
    if memory:
        before, (line, *after) = messages[:late], messages[late:]
        yield [*before, {"role": "system", "content": memory}, line, *after]
        if line["role"] == "user" and isinstance(line["content"], str):
            yield [*before, {**line, "content": f"{memory}\n\n{line['content']}"}, *after]
    yield messages


async def _is_refused_for_memory(answer: Answer) -> bool:
    """Some chat templates take no system message but the first, and a context may be full."""
    from storymark_backends.model.endpoint import TOO_LONG

    if answer.response.status_code not in (400, 413, 422, 500):
        return False
    said = (await answer.response.aread()).decode(errors="replace")
    return bool(_MISPLACED.search(said) or TOO_LONG.search(said))


async def _parts(backends: Backends, answer: Answer) -> AsyncGenerator[bytes]:
    endpoint = None if answer.response.is_success else await backends.chat.endpoint()
    async for part in answer.parts():
        yield endpoint.without_key(part.decode(errors="replace")).encode() if endpoint else part


def _head(answer: Answer, more: dict[str, str] | None = None) -> Head:
    theirs = {k: v for k, v in answer.response.headers.items() if _PASSED_ON.fullmatch(k)}
    return Head(answer.response.status_code, {**theirs, **UNBUFFERED, **(more or {})})
