"""Each method of the client, as the call that it makes."""

import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any
from urllib.parse import quote, urlencode

from pydantic import BaseModel, ValidationError

from storymark_producers.transport import Call
from storymark_schemas.characters import (
    BookmarkType,
    Declaration,
    Declared,
    Estimate,
    Logged,
    NewPersona,
    Queued,
)
from storymark_schemas.chat import Replied, ReplyRequest
from storymark_schemas.errors import InvalidInput
from storymark_schemas.events import (
    Append,
    Appended,
    Edit,
    EraseActor,
    Erased,
    Events,
    LoggedEvent,
    NewEvent,
)
from storymark_schemas.fields import Name, Request, StoryName
from storymark_schemas.pins import Correction, Forget, NewPin, NewPins, Pin, Pinned, Pins
from storymark_schemas.recall import (
    DEFAULT_MAX_TOKENS,
    Memories,
    RebuildRequest,
    Recall,
    RecallRequest,
    SyncRequest,
)
from storymark_schemas.status import Health, Retried, Stories, StoryStatus, StorySummary
from storymark_schemas.stories import Fork, Restored

Names = str | Sequence[str] | None

# An erasure by actor reads the whole log, and a model may be slow.
LONG = 600.0


def append(story: str, events: Iterable[NewEvent | Mapping[str, Any]]) -> Call[Appended]:
    """Append up to 1,000 events in order, all or nothing."""
    body = Append.model_construct(events=_with_ids(_checked(Append, events=_listed(events)).events))
    return Call("POST", _path(story, "events"), Appended.model_validate_json, body)


def events(story: str, *, after: int = 0, limit: int = 100) -> Call[list[LoggedEvent]]:
    """A page of the events after a position, as they now read."""
    path = _path(story, "events") + _query(after=after, limit=limit)
    return Call("GET", path, _field(Events, "events"))


def edit(story: str, id: str, **fields: Any) -> Call[int]:
    """Change any of an event's fields; None takes one away. Returns the story's last position."""
    return Call("PATCH", _path(story, "events", id), _position, _checked(Edit, **fields))


def retract(story: str, id: str) -> Call[int]:
    """Take an event back. Earlier positions and earlier forks still have it."""
    return Call("DELETE", _path(story, "events", id), _position)


def erase(story: str, id: str) -> Call[int]:
    """Retract an event, and wipe its text and all made from it, in every fork too."""
    return Call("DELETE", _path(story, "events", id) + _query(erase=True), _position)


def erase_actor(story: str, actor: str) -> Call[Erased]:
    """Erase every event of one actor."""
    body = _checked(EraseActor, actor=actor)
    return Call("POST", _path(story, "erase"), Erased.model_validate_json, body, LONG)


def recall(
    story: str,
    character: str,
    query: str | None = None,
    *,
    audience: Names = None,
    max_tokens: int = DEFAULT_MAX_TOKENS,
    wait: float = 0,
    as_of: int | None = None,
) -> Call[Recall]:
    """What a character remembers now. `wait` is seconds to wait for memory to catch up."""
    options = {"audience": audience, "max_tokens": max_tokens, "wait": wait, "as_of": as_of}
    body = _checked(RecallRequest, character=character, query=query, **options)
    return Call("POST", _path(story, "recall"), Recall.model_validate_json, body, body.wait)


def reply(
    story: str,
    character: str,
    text: str | None = None,
    *,
    actor: str | None = None,
    audience: Names = None,
    witnesses: Sequence[str] | None = None,
    at: str | None = None,
    id: str | None = None,
) -> Call[Replied]:
    """Append `actor`'s line, if there is one, and have a character answer. That is appended too."""
    body = _checked(
        ReplyRequest,
        character=character,
        text=text,
        actor=actor,
        audience=audience,
        witnesses=witnesses,
        at=at,
        id=id or secrets.token_hex(8),
        stream=False,
    )
    return Call("POST", _path(story, "reply"), Replied.model_validate_json, body, LONG)


def memory(
    story: str,
    character: str,
    *,
    audience: Names = None,
    after: str | None = None,
    limit: int = 100,
    as_of: int | None = None,
) -> Call[Memories]:
    """A page of all that a character remembers. `after` is the `next` of the page before."""
    query = _query(audience=audience, after=after, limit=limit, as_of=as_of)
    path = _path(story, "characters", character) + "/memory" + query
    return Call("GET", path, Memories.model_validate_json)


def pin(story: str, pins: Iterable[NewPin | Mapping[str, Any]]) -> Call[Appended]:
    """Pin up to 1,000 pieces of lore or hand-written memory, all or nothing."""
    body = NewPins.model_construct(pins=_with_ids(_checked(NewPins, pins=_listed(pins)).pins))
    return Call("POST", _path(story, "pins"), Appended.model_validate_json, body)


def pins(story: str, *, after: int = 0, limit: int = 100) -> Call[list[Pin]]:
    """A page of the pins after a position."""
    return Call(
        "GET", _path(story, "pins") + _query(after=after, limit=limit), _field(Pins, "pins")
    )


def unpin(story: str, id: str, *, erase: bool = False) -> Call[int]:
    """Take a pin away. A memory that it corrected or forgot comes back."""
    return Call("DELETE", _path(story, "pins", id) + _query(erase=erase), _position)


def correct(
    story: str,
    character: str,
    text: str,
    *,
    replaces: str | None = None,
    question: str | None = None,
    audience: Names = None,
) -> Call[Pinned]:
    """Replace the fact or insight with the id `replaces`, or the answer to `question`."""
    body = _checked(Correction, text=text, replaces=replaces, question=question, audience=audience)
    path = _path(story, "characters", character) + "/correct"
    return Call("POST", path, Pinned.model_validate_json, body, repeatable=False)


def forget(story: str, character: str, id: str, *, audience: Names = None) -> Call[Pinned]:
    """Forget a memory, so that it does not come back reworded from the same lines."""
    body = _checked(Forget, id=id, audience=audience)
    path = _path(story, "characters", character) + "/forget"
    return Call("POST", path, Pinned.model_validate_json, body, repeatable=False)


def set_persona(
    story: str,
    character: str,
    persona: str | None = None,
    *,
    aliases: Sequence[str] | None = None,
    groups: Sequence[str] | None = None,
) -> Call[int]:
    """Set who a character is. What is left out stays. Returns the story's last position."""
    body = _checked(NewPersona, persona=persona, aliases=aliases, groups=groups)
    return Call("PUT", _path(story, "characters", character), _position, body)


def declare(
    story: str,
    character: str,
    question: str,
    type: BookmarkType = "state",
    *,
    read_whole: bool = False,
) -> Call[Declared]:
    """Declare a bookmark that every recall of this character keeps answered."""
    body = _checked(Declaration, question=question, type=type, read_whole=read_whole)
    path = _path(story, "characters", character) + "/bookmarks"
    return Call("POST", path, Declared.model_validate_json, body)


def sync(story: str, character: str, *, audience: Names = None) -> Call[Estimate]:
    """Queue a character's whole backlog, and say roughly what that will cost."""
    path = _path(story, "characters", character) + "/sync"
    return Call("POST", path, _field(Queued, "estimate"), _checked(SyncRequest, audience=audience))


def rebuild(
    story: str, character: str, *, audience: Names = None, everything: bool = False
) -> Call[Estimate]:
    """Make a character's insights anew, or with `everything` their facts and bookmarks too."""
    body = _checked(RebuildRequest, audience=audience, everything=everything)
    path = _path(story, "characters", character) + "/rebuild"
    return Call("POST", path, _field(Queued, "estimate"), body, repeatable=False)


def fork(story: str, into: str, *, at: int | str | None = None) -> Call[int]:
    """Start a story that shares this one's past, up to a position or an event's id."""
    body = _checked(Fork, into=into, at=at)
    return Call("POST", _path(story, "fork"), _position, body, repeatable=False)


def delete(story: str) -> Call[None]:
    """Delete a story. Its forks keep what they share with it."""
    return Call("DELETE", _path(story), lambda _: None, repeatable=False)


def export(story: str) -> Call[None]:
    return Call("GET", _path(story, "export"), lambda _: None)


def restore(story: str) -> Call[Restored]:
    return Call("PUT", _path(story, "export"), Restored.model_validate_json)


def status(story: str) -> Call[StoryStatus]:
    return Call("GET", _path(story), StoryStatus.model_validate_json)


def retry(story: str | None = None) -> Call[int]:
    """Queue again what is set aside in a story, or in all. Returns how many steps that is."""
    path = "/v1/retry" if story is None else _path(story, "retry")
    return Call("POST", path, _field(Retried, "steps"), wait=LONG)


def stories() -> Call[list[StorySummary]]:
    return Call("GET", "/v1/stories", _field(Stories, "stories"))


def health() -> Call[Health]:
    return Call("GET", "/healthz", Health.model_validate_json)


def _listed(items: Iterable[object]) -> object:
    """One text or one mapping is left as it is, to be refused whole and not letter by letter."""
    return items if isinstance(items, str | Mapping | BaseModel) else list(items)


def _with_ids[New: (NewEvent, NewPin)](new: list[New]) -> list[New]:
    """Each has an id before the first try, which makes a retry safe."""
    return [n if n.id else n.model_copy(update={"id": secrets.token_hex(8)}) for n in new]


def _field(reply: type[BaseModel], name: str) -> Callable[[bytes], Any]:
    return lambda content: getattr(reply.model_validate_json(content), name)


_position = _field(Logged, "position")


class _Place(Request):
    story: StoryName
    character: Name = ""
    id: Name = ""


def _path(story: str, *parts: str) -> str:
    """`parts` is nothing, a collection, or that and a character's name or an id."""
    named = {"character" if parts[0] == "characters" else "id": parts[1]} if parts[1:] else {}
    place = _checked(_Place, story=story, **named)
    segments = (place.story, *parts[:1], *(getattr(place, field) for field in named))
    return "/v1/stories/" + "/".join(quote(s, safe="").replace(".", "%2E") for s in segments)


def _query(**values: object) -> str:
    return "?" + urlencode({k: v for k, v in values.items() if v is not None}, doseq=True)


def _checked[M: BaseModel](model: type[M], **fields: object) -> M:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise InvalidInput.of(error.errors()) from None
