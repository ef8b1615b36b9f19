"""Reading a character's memory, and putting it right."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from storymark_api.routes.checked import CheckedRoute, needs
from storymark_api.routes.common import CHARACTER, STORY, Limit, backends_of
from storymark_memory import correcting, listing
from storymark_memory.recall import recall as recall_memory
from storymark_schemas.fields import Name, Position, StoryName
from storymark_schemas.pins import Correction, Forget, Pinned
from storymark_schemas.recall import Memories, Recall, RecallRequest

router = APIRouter(route_class=CheckedRoute)


@router.post(STORY + "/recall", response_model=Recall, openapi_extra=needs("recall"))
async def recall(request: Request, story: StoryName, body: RecallRequest) -> Response:
    """What one character remembers now. Asking is what keeps their memory in sync."""
    reply = await recall_memory(backends_of(request), story, body)
    return Response(reply.model_dump_json(), media_type="application/json")


@router.get(CHARACTER + "/memory", openapi_extra=needs("recall"))
async def memory(
    request: Request,
    story: StoryName,
    name: Name,
    audience: Annotated[list[Name], Query(max_length=32)] = [],  # noqa: B006
    after: str | None = None,
    limit: Limit = 100,
    as_of: Position | None = None,
) -> Memories:
    """A page of all that a character remembers. This leaves no demand."""
    store = backends_of(request).store
    return await listing.page(store, story, [name, *audience], after, limit, as_of)


@router.post(CHARACTER + "/correct")
async def correct(request: Request, story: StoryName, name: Name, body: Correction) -> Pinned:
    """Replace a wrong fact, insight or answer."""
    return await correcting.correct(backends_of(request).store, story, name, body)


@router.post(CHARACTER + "/forget")
async def forget(request: Request, story: StoryName, name: Name, body: Forget) -> Pinned:
    """Forget a memory, so that it does not come back reworded from the same lines."""
    return await correcting.forget(backends_of(request).store, story, name, body)
