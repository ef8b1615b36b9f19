"""What the index holds for each event, pin and memory, and the scopes that searches filter by."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any
from uuid import NAMESPACE_OID, uuid5

from storymark_backends.index.adapter import Where
from storymark_backends.store.feed import Page, VectorName, Written
from storymark_backends.store.rows import is_event, pinned_record
from storymark_backends.store.views import Branch, View
from storymark_schemas.fields import fold
from storymark_schemas.records import Range, kind_of

NO_ACTOR = "-"
DIGEST_BYTES = 8


@dataclass(frozen=True)
class Item:
    name: VectorName
    text: str | None = None
    """None if it has been erased."""
    payload: dict[str, Any] | None = None

    @property
    def id(self) -> str:
        return point_id(*self.name)

    @property
    def digest(self) -> bytes:
        """Cached in front of its vector, since a memory's next version may have other words."""
        return blake2b((self.text or "").encode(), digest_size=DIGEST_BYTES).digest()

    def vector_in(self, cached: dict[VectorName, bytes]) -> bytes | None:
        found = cached.get(self.name)
        return found[DIGEST_BYTES:] if found and found.startswith(self.digest) else None


def point_id(*parts: object) -> str:
    return str(uuid5(NAMESPACE_OID, ":".join(map(str, parts))))


def items(family: str, page: Page) -> list[Item]:
    found: list[Item] = []
    for written in page.items:
        common = {"family": family, "story": written.story, "born": written.born}
        common["number"] = written.number
        if written.until:
            common["until"] = written.until
        found += _memory(written, common) if "view" in written.stored else _entry(written, common)
    return found


def events_of(
    view: View, branch: Branch, within: Range | None = None, actors: Sequence[str] = ()
) -> Where:
    """With `actors`, only their events and those that have no actor."""
    wanted = [NO_ACTOR, *map(fold, actors)] if actors else []
    return Where(view.family, branch, _scopes("", None), _scopes("", view.names), wanted, within)


def memories_of(view: View, branch: Branch, *kinds: str) -> Where:
    scopes = [f"view:{view.key}", *_scopes("pin:", None)]
    return Where(view.family, branch, scopes, _scopes("pin:", view.names), kinds=kinds)


def _scopes(prefix: str, seen: Sequence[str] | None) -> list[str]:
    return [f"{prefix}everyone"] if seen is None else [f"{prefix}seen:{name}" for name in seen]


def _memory(written: Written, common: dict[str, Any]) -> Iterator[Item]:
    record = written.stored
    name = written.story, f"{record['view']}:{record['id']}"
    text = _text_of(record)
    payload = {"scope": f"view:{record['view']}", "ref": record["id"], "kind": record["kind"]}
    yield Item(name, text, {**common, **payload, "text": text})


def _entry(written: Written, common: dict[str, Any]) -> Iterator[Item]:
    entry, name = written.stored, (written.story, str(written.born))
    pin_names = {id: (written.story, f"{written.born}:{id}") for id in entry.get("pins", ())}
    if entry.get("erased"):
        yield from map(Item, [name, *pin_names.values()])
        return
    seen, actor = entry.get("seen"), entry.get("actor")
    if is_event(entry):
        place = entry["position"]
        payload = {"scope": _scopes("", seen), "ref": place, "position": place}
        text = f"{actor}: {entry['text']}" if actor else entry["text"]
        yield Item(name, text, {**common, **payload, "actor": fold(actor) if actor else NO_ACTOR})
        # One point stands for every time that its question is set, so no revision ends it.
        common = {key: value for key, value in common.items() if key != "until"}
    for id in written.first_set if is_event(entry) else pin_names if "text" in entry else ():
        payload = {"scope": _scopes("pin:", seen), "ref": id, "kind": kind_of(id)}
        text = _text_of(pinned_record(id, entry))
        yield Item(pin_names[id] if is_event(entry) else name, text, {**common, **payload})


def _text_of(record: dict[str, Any]) -> str | None:
    """A bookmark is found by its question alone, so that a new answer needs no new vector."""
    return record.get("question", record.get("text"))
