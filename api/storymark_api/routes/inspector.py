"""What the inspector reads. None of it leaves a demand."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from storymark_api.routes.checked import CheckedRoute, needs
from storymark_api.routes.common import CHARACTER, STORY, backends_of
from storymark_memory import inspecting
from storymark_schemas.errors import InvalidInput
from storymark_schemas.fields import Name, Position, StoryName
from storymark_schemas.inspector import Characters, Glance, Timeline, Trace

Names = Annotated[list[Name], Query(max_length=32, default_factory=list)]

router = APIRouter(route_class=CheckedRoute)


@router.get(STORY + "/timeline", openapi_extra=needs("recall"))
async def timeline(
    request: Request,
    story: StoryName,
    audience: Names,
    character: Name | None = None,
    around: Position | None = None,
    as_of: Position | None = None,
) -> Timeline:
    """The events around a position, or else the latest, and whether a view holds each."""
    if audience and not character:
        raise InvalidInput("audience: give a `character` too.")
    names = [character, *audience] if character else []
    return await inspecting.timeline(backends_of(request).store, story, names, around, as_of)


@router.get(STORY + "/characters", openapi_extra=needs("recall"))
async def characters(request: Request, story: StoryName) -> Characters:
    """Up to 60 characters: the latest to be given a persona, to have memory, or to be mentioned."""
    return await inspecting.characters(backends_of(request).store, story)


@router.get(CHARACTER + "/glance", openapi_extra=needs("recall"))
async def glance(
    request: Request,
    story: StoryName,
    name: Name,
    audience: Names,
    after: Names,
    as_of: Position | None = None,
) -> Glance:
    """A page of each kind of memory that a character has, and how far behind it is."""
    store = backends_of(request).store
    return await inspecting.glance(store, story, [name, *audience], after, as_of)


@router.get(CHARACTER + "/trace", openapi_extra=needs("recall"))
async def trace(
    request: Request,
    story: StoryName,
    name: Name,
    id: Name,
    audience: Names,
    after: Annotated[str | None, Query(pattern=r"^[0-9]{30}$")] = None,
    as_of: Position | None = None,
) -> Trace:
    """The events that one memory cites; with an insight's facts, or a bookmark's versions."""
    store = backends_of(request).store
    return await inspecting.trace(store, story, [name, *audience], id, after, as_of)
