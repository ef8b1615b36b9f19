"""A character's reply."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from fastapi import APIRouter, Request, Response
from fastapi.sse import format_sse_event

from storymark_api.problems import problem_of
from storymark_api.routes.checked import CheckedRoute, needs
from storymark_api.routes.common import STORY, backends_of
from storymark_api.streaming import EVENT_STREAM, UNBUFFERED, Attended, Head
from storymark_memory.chat.reply import reply as speak
from storymark_schemas.chat import Delta, Replied, ReplyRequest
from storymark_schemas.errors import StorymarkError
from storymark_schemas.fields import StoryName

router = APIRouter(route_class=CheckedRoute)


@router.post(
    STORY + "/reply",
    response_model=Replied,
    responses={200: {"content": {EVENT_STREAM: {}}}},
    openapi_extra=needs("chat"),
)
async def reply(request: Request, story: StoryName, body: ReplyRequest) -> Response:
    """A character answers, from memory, and the answer joins the story.

    A stream has `delta` events, and then `done` with the stored reply, or `error` with a problem.
    """
    parts = speak(backends_of(request), story, body)
    return Attended(_events(parts) if body.stream else _whole(parts))


async def _whole(parts: AsyncGenerator[Delta | Replied]) -> AsyncGenerator[Head | bytes]:
    async with aclosing(parts):
        *_, last = [part async for part in parts]
    yield Head(200, {"content-type": "application/json"})
    yield last.model_dump_json().encode()


async def _events(parts: AsyncGenerator[Delta | Replied]) -> AsyncGenerator[Head | bytes]:
    async with aclosing(parts):
        first = await anext(parts)  # What fails before the first word gets its own status.
        yield Head(200, {"content-type": EVENT_STREAM, **UNBUFFERED})
        yield _event(first)
        try:
            async for part in parts:
                yield _event(part)
        except StorymarkError as error:
            yield format_sse_event(event="error", data_str=bytes(problem_of(error).body).decode())


def _event(part: Delta | Replied) -> bytes:
    name = "delta" if isinstance(part, Delta) else "done"
    return format_sse_event(event=name, data_str=part.model_dump_json())
