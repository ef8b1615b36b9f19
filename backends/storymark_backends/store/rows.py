"""Events and pins in the form that `entries.lua` takes, and pins as the records that they give."""

import secrets
from typing import Any

import orjson

from storymark_schemas.events import NewEvent
from storymark_schemas.export import PinLine
from storymark_schemas.fields import digest, fold
from storymark_schemas.records import kind_of, memory_id

Json = dict[str, Any]
Row = tuple[str, str, str, list[str] | None, str | None, int, str]

_FIELDS = tuple(NewEvent.model_fields)


def new_id() -> str:
    return secrets.token_hex(8)


def story_ref(name: str) -> dict[str, str]:
    """How a write names its story, with the id that it gets if it is new."""
    return {"name": name, "folded": fold(name), "new_id": new_id()}


def event_row(event: NewEvent) -> Row:
    body = {name: value for name in _FIELDS if (value := getattr(event, name)) is not None}
    id = body["id"] = event.id or new_id()
    if sets := body.pop("sets", None):
        body |= {"sets": sets, "pins": list(_questions(sets))}
    witnesses = actor = None
    if event.witnesses is not None:
        witnesses, actor = sorted(map(fold, event.witnesses)), event.actor and fold(event.actor)
    kind = "sets" if sets else "event"
    return id, event.fingerprint(), to_json(body), witnesses, actor, len(event.text.encode()), kind


def pin_row(pin: PinLine) -> Row:
    body = pin.model_dump(exclude_defaults=True, exclude={"seen"})
    body |= {"kind": "pin", "pins": [pin.replaces or f"pin-{digest(pin.id)}"]}
    if pin.place:  # Insights that were made from the wrong fact die with it.
        body |= {"target": pin.place, "only": "insight"}
    witnesses = pin.witnesses and sorted(set(map(fold, pin.witnesses)))
    if pin.of:
        witnesses = pin.seen
    fingerprint = digest(f"pin\n{witnesses}\n{pin.replaces}\n{pin.text}")
    return pin.id, fingerprint, to_json(body), witnesses, None, 0, "pin"


def pinned_record(id: str, entry: Json) -> Json:
    """The memory with this id that a pin, or an event that `sets`, gives."""
    place = entry["position"]
    record = {"id": id, "cites": [entry["id"]], "at": entry.get("at"), "pinned": True}
    record |= {"sources": [(place, place)], "date": place}
    bookmark = {
        **record,
        "kind": "bookmark",
        "synced_to": place,
        "type": entry.get("type", "state"),
    }
    if "sets" in entry:
        question = _questions(entry["sets"])[id]
        return {
            **bookmark,
            "question": question,
            "answer": entry["sets"][question],
            "certain": True,
        }
    if "question" in entry:
        return {**bookmark, "question": entry["question"], "answer": entry["text"]}
    if kind_of(id) == "insight":
        return {**record, "kind": "insight", "text": entry["text"], "facts": []}
    return {**record, "kind": "fact", "text": entry["text"], "position": entry.get("place", place)}


def is_event(entry: Json) -> bool:
    """Events are nearly all of a log, so only the other entries spend bytes on a `kind`."""
    return entry.get("kind") in (None, "edit")


def to_json(body: Json) -> str:
    return orjson.dumps(body).decode()


def _questions(sets: dict[str, str]) -> dict[str, str]:
    return {memory_id("bookmark", question): question for question in sets}
