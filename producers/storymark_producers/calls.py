"""Each call's request and reply, built once for both forms of the client."""

import os
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from storymark_schemas import errors
from storymark_schemas.characters import Declaration, Declared, Logged, NewPersona, Queued
from storymark_schemas.errors import InvalidInput, Problem, StorymarkError, Unavailable
from storymark_schemas.events import Append, Appended, Events, NewEvent
from storymark_schemas.fields import Name, Request, StoryName
from storymark_schemas.recall import Recall, RecallRequest, SyncRequest
from storymark_schemas.status import Health, Stories, StoryStatus

M = TypeVar("M", bound=BaseModel)
EventLike = NewEvent | Mapping[str, Any]
Names = str | Sequence[str] | None

TIMEOUT = 30.0
# Every call is safe to repeat, appends included: each event has an id before the first try.
RETRY_PAUSES = (0.1, 0.5)

_ERRORS = {
    error.status: error
    for error in (errors.NotFound, errors.Conflict, errors.TooLarge, InvalidInput, Unavailable)
}


@dataclass(frozen=True)
class Call(Generic[M]):
    method: str
    path: str
    reply: type[M]
    body: BaseModel | None = None
    wait: float = 0

    def request(self, http: httpx.Client | httpx.AsyncClient) -> httpx.Request:
        return http.build_request(
            self.method,
            self.path,
            content=self.body.model_dump_json(exclude_defaults=True) if self.body else None,
            headers={"Content-Type": "application/json"},
            timeout=TIMEOUT + self.wait,
        )

    def read(self, response: httpx.Response) -> M:
        try:
            if response.is_success:
                return self.reply.model_validate_json(response.content)
            problem = Problem.model_validate_json(response.content)
        except ValidationError as error:
            if response.status_code == errors.TooLarge.status:
                raise errors.TooLarge("The request is too large. Send fewer events.") from error
            raise StorymarkError(
                f"{response.url} answered {response.status_code}, but not as Storymark does. "
                "Check the URL."
            ) from error
        raise _ERRORS.get(problem.status, StorymarkError)(problem.detail, problem.errors)


def options(url: str | None) -> dict[str, Any]:
    """How either form of the client sets up its connection."""
    url = url or os.environ.get("STORYMARK_URL") or "http://127.0.0.1:8470"
    try:
        base = httpx.URL(url if "://" in url else f"http://{url}")
    except httpx.InvalidURL as error:
        raise InvalidInput(f"{url!r} is not a URL: {error}") from error
    # A proxy from the environment must not be handed stories that are meant for this machine.
    return {"base_url": base, "trust_env": base.host not in ("127.0.0.1", "localhost", "::1")}


def unreachable(url: httpx.URL, error: httpx.TransportError) -> Unavailable:
    return Unavailable(
        f"Cannot reach Storymark at {url} ({str(error) or type(error).__name__}). "
        "Start it with `storymark serve`, or give its URL."
    )


def append(story: str, events: Iterable[EventLike]) -> Call[Appended]:
    body = _checked(Append, events=list(events))
    body.events = [
        event if event.id else event.model_copy(update={"id": secrets.token_hex(8)})
        for event in body.events
    ]
    return Call("POST", _path(story) + "/events", Appended, body)


def events(story: str, after: int, limit: int) -> Call[Events]:
    return Call("GET", f"{_path(story)}/events?after={after:d}&limit={limit:d}", Events)


def set_persona(story: str, character: str, **fields: object) -> Call[Logged]:
    return Call("PUT", _path(story, character), Logged, _checked(NewPersona, **fields))


def declare(story: str, character: str, **fields: object) -> Call[Declared]:
    body = _checked(Declaration, **fields)
    return Call("POST", _path(story, character) + "/bookmarks", Declared, body)


def sync(story: str, character: str, audience: Names) -> Call[Queued]:
    body = _checked(SyncRequest, audience=audience)
    return Call("POST", _path(story, character) + "/sync", Queued, body)


def recall(story: str, **fields: object) -> Call[Recall]:
    body = _checked(RecallRequest, **fields)
    return Call("POST", _path(story) + "/recall", Recall, body, body.wait)


def status(story: str) -> Call[StoryStatus]:
    return Call("GET", _path(story), StoryStatus)


def stories() -> Call[Stories]:
    return Call("GET", "/v1/stories", Stories)


def health() -> Call[Health]:
    return Call("GET", "/healthz", Health)


class _Place(Request):
    story: StoryName
    character: Name | None


def _path(story: str, character: str | None = None) -> str:
    place = _checked(_Place, story=story, character=character)
    path = f"/v1/stories/{_segment(place.story)}"
    return f"{path}/characters/{_segment(place.character)}" if place.character else path


def _segment(name: str) -> str:
    return quote(name, safe="").replace(".", "%2E")


def _checked(model: type[M], **fields: object) -> M:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise InvalidInput.of(error.errors()) from None
