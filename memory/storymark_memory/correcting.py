"""Correcting and forgetting. Each is a pin that takes the place of one memory."""

from collections.abc import Sequence

from storymark_backends.store import Store
from storymark_backends.store.log import no_such_story
from storymark_backends.store.rows import new_id
from storymark_backends.store.views import View
from storymark_schemas.errors import Conflict, InvalidInput, NotFound
from storymark_schemas.export import PinLine
from storymark_schemas.pins import Correction, Forget, Pinned
from storymark_schemas.records import (
    BookmarkRecord,
    FactRecord,
    Forgotten,
    MemoryRecord,
    kind_of,
    line_id,
    memory_id,
)


async def correct(store: Store, story: str, name: str, correction: Correction) -> Pinned:
    view = await _view(store, story, [name, *correction.audience])
    if question := correction.question:
        id = memory_id("bookmark", question)
        wrong = await _find(store, view, id)
        known = (
            wrong if isinstance(wrong, BookmarkRecord) else await store.views.declaration(view, id)
        )
        if not known:
            raise NotFound(
                f"{name} has no bookmark with that question, with this audience. Declare it first; "
                "or, to correct a fact or an insight, give its id."
            )
        return await _pin(
            store, story, view, id, text=correction.text, question=question, type=known.type
        )
    id = correction.replaces or ""
    if kind_of(id) == "bookmark":
        # Copying it would put the model's words into the log, where no erasure could find them.
        raise InvalidInput("replaces: that is a bookmark. Give its `question` instead.")
    return await _replace(store, story, name, view, id, text=correction.text)


async def forget(store: Store, story: str, name: str, request: Forget) -> Pinned:
    view = await _view(store, story, [name, *request.audience])
    return await _replace(store, story, name, view, request.id)


async def check_not_forgotten(store: Store, story: str, name: str, question: str) -> None:
    view = (await store.views.open(story, [name])).view
    found = await store.views.memories(view, [memory_id("bookmark", question)])
    if found and isinstance(found[0], Forgotten):
        raise Conflict(
            f"{name} was made to forget this bookmark. Take away the pin at position "
            f"{found[0].date} first."
        )


async def _view(store: Store, story: str, names: Sequence[str]) -> View:
    view = (await store.views.open(story, names)).view
    if not view.story:
        raise no_such_story(story)
    return view


async def _find(store: Store, view: View, id: str) -> MemoryRecord | None:
    found = await store.views.memories(view, [id])
    return found[0] if found and isinstance(found[0], MemoryRecord) else None


async def _replace(
    store: Store, story: str, name: str, view: View, id: str, **fields: object
) -> Pinned:
    if not (wrong := await _find(store, view, id)):
        raise NotFound(f"{name} has no memory with the id {id!r}, with this audience.")
    if not wrong.pinned:
        fields["hides"] = [line_id(wrong.kind, cite) for cite in wrong.cites]
    if isinstance(wrong, FactRecord) and kind_of(id) == "fact":
        fields["place"] = wrong.position
    return await _pin(store, story, view, id, **fields)


async def _pin(store: Store, story: str, view: View, id: str, **fields: object) -> Pinned:
    names = view.names
    fields |= {"id": new_id(), "of": names[0], "seen": names, "replaces": id}
    pin = PinLine.model_validate(fields)
    return Pinned(id=pin.id, position=(await store.log.pin(story, [pin])).position)
