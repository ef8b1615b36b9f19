"""The routes. Each hands over to the store or to memory."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from storymark_backends.backends import Backends
from storymark_memory import estimate
from storymark_memory.recall import recall as recall_memory
from storymark_schemas.characters import Declaration, Declared, Logged, NewPersona, Queued
from storymark_schemas.events import MOST_EVENTS, Append, Appended, Events
from storymark_schemas.fields import Name, StoryName
from storymark_schemas.recall import Recall, RecallRequest, SyncRequest
from storymark_schemas.status import Health, Stories, StoryStatus

STORY = "/v1/stories/{story}"
CHARACTER = STORY + "/characters/{name:path}"

router = APIRouter()


def _backends(request: Request) -> Backends:
    # Not a FastAPI dependency, which would add a tenth to the time of a recall.
    backends: Backends = request.app.state.backends
    return backends


@router.post(STORY + "/recall", response_model=Recall)
async def recall(request: Request, story: StoryName, body: RecallRequest) -> Response:
    """What one character remembers now. Asking is what keeps their memory in sync."""
    reply = await recall_memory(_backends(request), story, body)
    return Response(reply.model_dump_json(), media_type="application/json")


@router.post(STORY + "/events")
async def append(request: Request, story: StoryName, body: Append) -> Appended:
    """Append events in order, all or nothing. This calls no model."""
    return await _backends(request).store.log.append(story, body.events)


@router.get(STORY + "/events")
async def events(
    request: Request,
    story: StoryName,
    after: Annotated[int, Query(ge=0, lt=10**12)] = 0,
    limit: Annotated[int, Query(ge=1, le=MOST_EVENTS)] = 100,
) -> Events:
    """A page of the events after a position."""
    return Events(events=await _backends(request).store.log.events(story, after, limit))


@router.put(CHARACTER)
async def set_persona(request: Request, story: StoryName, name: Name, body: NewPersona) -> Logged:
    """Give a character the persona that their insights come from."""
    return Logged(position=await _backends(request).store.log.set_persona(story, name, body))


@router.post(CHARACTER + "/bookmarks")
async def declare(request: Request, story: StoryName, name: Name, body: Declaration) -> Declared:
    """Declare a question that every recall of this character keeps answered."""
    backends = _backends(request)
    id, position = await backends.store.log.declare(story, name, body)
    declared = Declared(id=id, position=position)
    if body.read_whole:
        backlog = await backends.store.views.backlog(story, [name], queue=False)
        declared.estimate = estimate.of_bookmark(backlog, backends.settings.chunk_tokens)
    return declared


@router.post(CHARACTER + "/sync")
async def sync(
    request: Request, story: StoryName, name: Name, body: SyncRequest | None = None
) -> Queued:
    """Queue all that a character has witnessed but not yet read for facts and insights."""
    backends = _backends(request)
    names = [name, *(body.audience if body else [])]
    backlog = await backends.store.views.backlog(story, names, queue=True)
    if backlog.wake:
        backends.waker.wake()
    return Queued(estimate=estimate.of_facts(backlog, backends.settings.chunk_tokens))


@router.get(STORY)
async def status(request: Request, story: StoryName) -> StoryStatus:
    """A story's head, lag, coverage, spend and failures."""
    return await _backends(request).store.reports.status(story)


@router.get("/v1/stories")
async def stories(request: Request) -> Stories:
    return Stories(stories=await _backends(request).store.reports.stories())


@router.get("/healthz")
async def health(request: Request) -> Health:
    """200 while recall works, with or without a model; 503 without Redis."""
    return await _backends(request).store.reports.health()
