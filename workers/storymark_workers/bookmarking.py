"""The first half of a pass: choose the active bookmarks, and sync them."""

from collections.abc import Iterable, Sequence
from functools import partial

from storymark_backends.store.views import PassState
from storymark_memory import forgetting, text
from storymark_memory.bookmarks import match, sync, unseen
from storymark_memory.bookmarks.propose import MOST_KNOWN, propose
from storymark_memory.bookmarks.unseen import Reading
from storymark_memory.model import Model
from storymark_memory.reader import Reader
from storymark_schemas.events import Event
from storymark_schemas.records import BookmarkRecord, FocusRecord, Forgotten, Record
from storymark_workers.steps import Steps


async def choose(steps: Steps, state: PassState) -> None:
    """Propose and match, if the scene has moved. The outcome is the view's new focus."""
    reader = steps.reader
    if (state.focus and state.focus.scene == state.last) or not (scene := await reader.scene()):
        return
    nearest = await reader.related(" ".join(map(text.spoken, scene)), "bookmark")
    ids = [*(state.focus.active if state.focus else []), *(record.id for record in nearest)]
    known = (await reader.memories(ids, BookmarkRecord))[:MOST_KNOWN]
    # Declared ones are shown too, lest the model ask the same in other words.
    shown = {bookmark.id for bookmark in known}
    known += [match.declared(d, None) for d in state.declared if d.id not in shown][:MOST_KNOWN]

    reach = max([state.last, *(bookmark.reach for bookmark in known)])
    made_from = Record(sources=[(1, reach)], date=max(reach, state.character.changed_at))

    async def step(model: Model) -> list[Record]:
        proposal = await propose(state.character, scene, known, reader.chunk_tokens, model)
        existing = await reader.memories([match.id_of(new) for new in proposal.new], BookmarkRecord)
        taken = {bookmark.id for bookmark in existing + known} | {d.id for d in state.declared}
        active, started = match.match(proposal, known, taken, made_from)
        relevant = state.focus.relevant if state.focus else []
        state.focus = FocusRecord(
            **dict(made_from), scene=state.last, active=active, relevant=relevant
        )
        return [*started, state.focus]

    await steps.run("propose", step, scene)


async def sync_active(steps: Steps, state: PassState, *, full: bool) -> bool:
    """True if a bookmark that is read whole got further, and has further to go."""
    # Its estimate was for one view. Each of a thousand audiences must not pay that again.
    read_whole = {
        d.id for d in state.declared if d.read_whole and len(steps.reader.view.names) == 1
    }
    declared = {d.id: d for d in state.declared if full or d.id in read_whole}
    ids = [*declared, *(state.focus.active if state.focus and full else []), *state.selected]
    stored = {record.id: record for record in await steps.reader.memories(ids, BookmarkRecord)}
    for id, declaration in declared.items():
        stored[id] = match.declared(declaration, stored.get(id), read_whole=id in read_whole)
    forgotten = {record.id for record in await steps.reader.memories(list(declared), Forgotten)}
    asked = [b for b in stored.values() if not b.certain and b.id not in forgotten]

    readings = await _sync_all(steps, state, asked, read_whole)
    # A derived bookmark whose source was no help has gone back to the start.
    restarted = [
        r.bookmark for r in readings if stored[r.bookmark.id].basis and not r.bookmark.synced_to
    ]
    await _sync_all(steps, state, restarted, read_whole)
    return any(r.bookmark.synced_to == r.to < state.last for r in readings)


async def _sync_all(
    steps: Steps, state: PassState, bookmarks: Iterable[BookmarkRecord], read_whole: set[str]
) -> list[Reading]:
    reader, readings = steps.reader, []
    for bookmark in bookmarks:
        whole = bookmark.id in read_whole
        if reading := await unseen.plan(reader, state.character, bookmark, read_whole=whole):
            readings.append(reading)

    if idle := [reading for reading in readings if not reading.events]:
        await steps.commit(_moved_on(idle, [sync.advanced(r, r.to) for r in idle]))
    for batch in sync.batches(readings, reader.backends.settings.questions_per_call):
        for chunk in sync.chunks(batch, reader.chunk_tokens):
            step = partial(_sync, reader, sync.readers(batch, chunk), chunk)
            if (
                await steps.run(f"sync {batch[0].bookmark.id} {chunk[0].position}", step, chunk)
                is None
            ):
                break
    return readings


async def _sync(
    reader: Reader, readings: Sequence[Reading], chunk: Sequence[Event], model: Model
) -> list[BookmarkRecord]:
    versions = await sync.sync(readings, chunk, model)
    return _moved_on(readings, await forgetting.answers(reader, readings, versions))


def _moved_on(readings: Sequence[Reading], versions: list[BookmarkRecord]) -> list[BookmarkRecord]:
    for reading, version in zip(readings, versions, strict=True):
        reading.bookmark = version
    return versions
