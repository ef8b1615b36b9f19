"""Who a character is, and the work that can be asked for on their memory."""

from fastapi import APIRouter, Request

from storymark_api.routes.checked import CheckedRoute
from storymark_api.routes.common import CHARACTER, backends_of
from storymark_backends.backends import Backends
from storymark_backends.store.views import Whole
from storymark_memory import correcting, estimate
from storymark_schemas.characters import Declaration, Declared, Logged, NewPersona, Queued
from storymark_schemas.fields import Name, StoryName
from storymark_schemas.recall import RebuildRequest, SyncRequest

router = APIRouter(route_class=CheckedRoute)


@router.put(CHARACTER)
async def set_persona(request: Request, story: StoryName, name: Name, body: NewPersona) -> Logged:
    """Give a character the persona that their insights come from, their aliases and groups."""
    return Logged(position=await backends_of(request).store.log.set_persona(story, name, body))


@router.post(CHARACTER + "/bookmarks")
async def declare(request: Request, story: StoryName, name: Name, body: Declaration) -> Declared:
    """Declare a question that every recall of this character keeps answered."""
    backends = backends_of(request)
    await correcting.check_not_forgotten(backends.store, story, name, body.question)
    id, position = await backends.store.log.declare(story, name, body)
    declared = Declared(id=id, position=position)
    if body.read_whole:
        backlog = await backends.store.views.backlog(story, [name])
        declared.estimate = estimate.of_bookmark(backlog, backends.settings.chunk_tokens)
    return declared


@router.post(CHARACTER + "/sync")
async def sync(
    request: Request, story: StoryName, name: Name, body: SyncRequest | None = None
) -> Queued:
    """Queue all that a character has witnessed but not yet read for facts and insights."""
    return await _queue(
        backends_of(request), story, [name, *(body or SyncRequest()).audience], "all"
    )


@router.post(CHARACTER + "/rebuild")
async def rebuild(
    request: Request, story: StoryName, name: Name, body: RebuildRequest | None = None
) -> Queued:
    """Drop a character's insights, with every audience, and queue one view's anew. Pins stay."""
    backends, body = backends_of(request), body or RebuildRequest()
    await backends.store.revisions.rebuild(story, name, everything=body.everything)
    whole: Whole = "all" if body.everything else "insights"
    return await _queue(backends, story, [name, *body.audience], whole)


async def _queue(backends: Backends, story: str, names: list[str], whole: Whole) -> Queued:
    backlog = await backends.store.views.backlog(story, names, whole)
    if backlog.wake:
        backends.waker.wake()
    return Queued(estimate=estimate.of_facts(backlog, backends.settings.chunk_tokens))
