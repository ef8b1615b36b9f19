"""What the index holds for each event and memory, and the scopes that searches filter by."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import NAMESPACE_OID, uuid5

from storymark_backends.index.adapter import Where
from storymark_backends.store.feed import Page
from storymark_backends.store.log import is_event
from storymark_backends.store.views import View
from storymark_schemas.fields import fold
from storymark_schemas.records import BookmarkRecord, FactRecord, InsightRecord, Range

EVERYONE = "everyone"
NO_ACTOR = "-"


@dataclass(frozen=True)
class Item:
    id: str
    text: str
    payload: dict[str, Any]


def point_id(*parts: object) -> str:
    return str(uuid5(NAMESPACE_OID, ":".join(map(str, parts))))


def items(story: str, page: Page) -> list[Item]:
    found = [_event(story, entry) for entry in page.entries if is_event(entry)]
    for record in page.records:
        if isinstance(record, BookmarkRecord):
            # By its question alone, so that a new answer needs no new vector.
            text = record.question
        elif isinstance(record, FactRecord | InsightRecord):
            text = record.text
        else:
            continue
        scope = f"view:{record.view}"
        payload = {"story": story, "scope": scope, "ref": record.id, "kind": record.kind}
        found.append(Item(point_id(story, record.view, record.id), text, {**payload, "text": text}))
    return found


def events_of(view: View, within: Range | None = None, actors: Sequence[str] = ()) -> Where:
    """With `actors`, only their events and those that have no actor."""
    wanted = [NO_ACTOR, *map(fold, actors)] if actors else []
    return Where(view.story, EVERYONE, [f"seen:{name}" for name in view.names], wanted, within)


def memories_of(view: View, *kinds: str) -> Where:
    return Where(view.story, f"view:{view.key}", kinds=kinds)


def _event(story: str, entry: dict[str, Any]) -> Item:
    position, actor, seen = entry["position"], entry.get("actor"), entry.get("seen")
    payload = {
        "story": story,
        "scope": EVERYONE if seen is None else [f"seen:{name}" for name in seen],
        "ref": position,
        "position": position,
        "actor": fold(actor) if actor else NO_ACTOR,
    }
    text = f"{actor}: {entry['text']}" if actor else entry["text"]
    return Item(point_id(story, position), text, payload)
