"""Events and pins: adding, listing and revising them."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from storymark_api.routes.checked import CheckedRoute, needs
from storymark_api.routes.common import STORY, Limit, backends_of
from storymark_backends.store.rows import new_id
from storymark_schemas.characters import Logged
from storymark_schemas.events import Append, Appended, Edit, EraseActor, Erased, Events, Removal
from storymark_schemas.export import PinLine
from storymark_schemas.fields import Name, Position, StoryName
from storymark_schemas.pins import NewPins, Pins

router = APIRouter(route_class=CheckedRoute)


@router.post(STORY + "/events", openapi_extra=needs("append"))
async def append(request: Request, story: StoryName, body: Append) -> Appended:
    """Append events in order, all or nothing. This calls no model."""
    return await backends_of(request).store.log.append(story, body.events)


@router.get(STORY + "/events", openapi_extra=needs("recall"))
async def events(
    request: Request, story: StoryName, after: Position = 0, limit: Limit = 100
) -> Events:
    """A page of the events after a position, as they now read."""
    return Events(events=await backends_of(request).store.log.events(story, after, limit))


@router.patch(STORY + "/events/{id:path}")
async def edit(request: Request, story: StoryName, id: Name, body: Edit) -> Logged:
    """Edit an event. It keeps its place, and nothing made from its old form is served again."""
    return Logged(position=await backends_of(request).store.revisions.edit(story, id, body))


@router.delete(STORY + "/events/{id:path}")
async def retract(
    request: Request, story: StoryName, id: Name, removal: Annotated[Removal, Query()]
) -> Logged:
    """Retract an event, or erase it."""
    revisions = backends_of(request).store.revisions
    remove = revisions.erase if removal.erase else revisions.retract
    return Logged(position=await remove(story, id, "event"))


@router.post(STORY + "/erase")
async def erase_actor(request: Request, story: StoryName, body: EraseActor) -> Erased:
    """Erase every event of one actor, under any of their names."""
    return await backends_of(request).store.revisions.erase_actor(story, body.actor)


@router.post(STORY + "/pins")
async def pin(request: Request, story: StoryName, body: NewPins) -> Appended:
    """Pin lore or hand-written memories, all or nothing."""
    pins = [PinLine(id=p.id or new_id(), text=p.text, witnesses=p.witnesses) for p in body.pins]
    return await backends_of(request).store.log.pin(story, pins)


@router.get(STORY + "/pins", openapi_extra=needs("recall"))
async def pins(request: Request, story: StoryName, after: Position = 0, limit: Limit = 100) -> Pins:
    """A page of the pins after a position: lore, corrections, and what was forgotten."""
    return Pins(pins=await backends_of(request).store.log.pins(story, after, limit))


@router.delete(STORY + "/pins/{id:path}")
async def unpin(
    request: Request, story: StoryName, id: Name, removal: Annotated[Removal, Query()]
) -> Logged:
    """Take a pin away. A memory that it corrected or forgot comes back."""
    revisions = backends_of(request).store.revisions
    remove = revisions.erase if removal.erase else revisions.retract
    return Logged(position=await remove(story, id, "pin"))
