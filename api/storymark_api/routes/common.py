"""What all routes share."""

from typing import Annotated

from fastapi import Query, Request

from storymark_backends.backends import Backends
from storymark_schemas.events import MOST_EVENTS

STORY = "/v1/stories/{story}"
CHARACTER = STORY + "/characters/{name:path}"

Limit = Annotated[int, Query(ge=1, le=MOST_EVENTS)]


def backends_of(request: Request) -> Backends:
    # Not a FastAPI dependency, which would add a tenth to the time of a recall.
    backends: Backends = request.app.state.backends
    return backends
