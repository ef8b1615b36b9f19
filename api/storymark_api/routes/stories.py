"""Whole stories."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import StreamingResponse

from storymark_api.routes.checked import CheckedRoute, check_reach, key_of, needs
from storymark_api.routes.common import STORY, backends_of
from storymark_schemas.characters import Logged
from storymark_schemas.errors import TooLarge
from storymark_schemas.events import MOST_EVENTS
from storymark_schemas.export import LONGEST_LINE
from storymark_schemas.fields import StoryName, fold
from storymark_schemas.status import Retried, Stories, StoryStatus
from storymark_schemas.stories import Fork, Restored

JSONL = "application/x-ndjson"
_EXPORT = {"content": {JSONL: {"schema": {"type": "string"}}}}

router = APIRouter(route_class=CheckedRoute)


@router.get(STORY, openapi_extra=needs("recall"))
async def status(request: Request, story: StoryName) -> StoryStatus:
    """A story's head, lag, coverage, spend and failures."""
    return await backends_of(request).store.reports.status(story)


@router.delete(STORY, status_code=204)
async def delete(request: Request, story: StoryName) -> None:
    """Delete a story. Its name is free at once, and all that no fork reaches is then wiped."""
    await backends_of(request).store.stories.delete(story)


@router.post(STORY + "/fork")
async def fork(request: Request, story: StoryName, body: Fork) -> Logged:
    """Start a story that shares this one's past. Nothing is copied, and no model is called."""
    check_reach(key_of(request), body.into)
    return Logged(position=await backends_of(request).store.stories.fork(story, body))


@router.get(STORY + "/export", response_class=StreamingResponse, responses={200: _EXPORT})
async def export(request: Request, story: StoryName) -> StreamingResponse:
    """The story's log and derived memory, as JSONL."""
    parts = backends_of(request).store.moving.export(story)
    header = await anext(parts)  # An unknown story is an error before the reply has begun.

    async def whole() -> AsyncIterator[bytes]:
        yield header
        async for part in parts:
            yield part

    return StreamingResponse(whole(), media_type=JSONL)


@router.put(STORY + "/export", openapi_extra={"requestBody": {**_EXPORT, "required": True}})
async def restore(request: Request, story: StoryName) -> Restored:
    """Make a story, under a name that none has, from an export. All or nothing."""
    return await backends_of(request).store.moving.restore(story, _lines(request.stream()))


@router.post(STORY + "/retry")
async def retry(request: Request, story: StoryName) -> Retried:
    """Queue again the steps of a story that are set aside."""
    return Retried(steps=await backends_of(request).store.work.retry(story))


@router.get("/v1/stories", openapi_extra=needs("recall"))
async def stories(
    request: Request,
    search: Annotated[str, Query(max_length=200)] = "",
    limit: Annotated[int | None, Query(ge=1, le=MOST_EVENTS)] = None,
) -> Stories:
    """Those that the key reaches and whose names hold `search`, in the order of their names."""
    key, part = key_of(request), fold(search)

    def wanted(name: str) -> bool:
        return part in name and (not key or key.reaches(name))

    return Stories(stories=await backends_of(request).store.reports.stories(wanted, limit))


async def _lines(body: AsyncIterator[bytes]) -> AsyncIterator[tuple[int, bytes]]:
    """Those that are not blank, with their numbers."""
    number, rest = 0, b""
    async for part in body:
        *lines, rest = (rest + part).split(b"\n")
        if len(rest) > LONGEST_LINE:
            raise TooLarge(f"line {number + len(lines) + 1} is longer than any line of an export.")
        for line in lines:
            number += 1
            if line.strip():
                yield number, line
    if rest.strip():
        yield number + 1, rest
