"""The second half of a pass: facts for a few chunks, then insights from them."""

from collections.abc import Sequence

from storymark_backends.store.views import Covering, PassState, SetAside, Unread
from storymark_memory import facts, forgetting, insights, ranges, text
from storymark_memory.facts import Chunk
from storymark_memory.model import Model
from storymark_schemas.records import FactRecord, Range, Record, kind_of
from storymark_workers.steps import Steps

RELEVANT = {"fact": 6, "insight": 3, "pin": 4}


async def remember(steps: Steps, state: PassState) -> bool:
    """True if more than one pass was asked for, by a sync, a rebuild or a retry, and is to do."""
    await _reflect_on_leftovers(steps, state)
    # The newest chunk is what the scene needs. The oldest is so that, in time, all is read.
    live = state.recalled or not (state.whole or state.redo is not None)
    if live and (gaps := _gaps(state)) and gaps[-1][1] == state.last:
        await _read(steps, state, await steps.reader.chunk(gaps[-1], from_end=True))
    while gaps := _asked_for(state, "chunk") or (_gaps(state) if live else []):
        chunk = await steps.reader.chunk(gaps[0])
        await _read(steps, state, chunk, gaps[0][1])
        if chunk.events:
            break
    await _spend_a_last_try(steps, state)
    return bool(_asked_for(state, "chunk") or _asked_for(state, "reflection"))


async def note_relevant(steps: Steps, state: PassState) -> None:
    """Find what the scene calls to mind now, so that a recall without a query need not search."""
    if not state.focus or state.focus.scene != state.last:
        return
    scene = await steps.reader.scene()
    related = await steps.reader.related(" ".join(map(text.spoken, scene)), *RELEVANT)
    ids = [record.id for record in related]
    relevant = [
        id
        for kind, most in RELEVANT.items()
        for id in [i for i in ids if kind_of(i) == kind][:most]
    ]
    if relevant != state.focus.relevant:
        await steps.commit([state.focus.model_copy(update={"relevant": relevant})])


def _set_aside(state: PassState, covering: Covering) -> list[Range]:
    unread = (entry.unread for entry in state.set_aside if entry.unread)
    return [(first, last) for kind, first, last in unread if kind == covering]


def _gaps(state: PassState) -> list[Range]:
    return ranges.gaps([*state.covered, *_set_aside(state, "chunk")], state.last)


def _unreflected(state: PassState) -> list[Range]:
    if not state.character.persona:
        return []
    not_now = [*ranges.gaps(state.covered, state.last), *_set_aside(state, "reflection")]
    return ranges.gaps([*state.reflected, *not_now], state.last)


def _asked_for(state: PassState, covering: Covering) -> list[Range]:
    """What is left of all that a sync, a rebuild or a retry asked for."""
    left = _gaps(state) if covering == "chunk" else _unreflected(state)
    if state.whole == "all" or (state.whole and covering == "reflection"):
        return left
    redo = [(first, last) for kind, first, last in state.redo or [] if kind == covering]
    return ranges.gaps([*ranges.gaps(left, state.last), *ranges.gaps(redo, state.last)], state.last)


async def _read(steps: Steps, state: PassState, chunk: Chunk, rest: int | None = None) -> None:
    async def step(model: Model) -> list[Record]:
        found = await facts.extract(chunk, model) if chunk.events else []
        return [chunk.record(), *await forgetting.facts(steps.reader, found)]

    shown = [*chunk.lead_in, *chunk.events]
    unread: Unread = ("chunk", *chunk.range)
    made = await steps.run(f"facts {chunk.range[0]}", step, shown, unread, rest)
    if made is None:
        return
    state.covered.append(chunk.range)
    if state.character.persona:
        await _reflect(steps, state, chunk.range, [r for r in made if isinstance(r, FactRecord)])


async def _reflect_on_leftovers(steps: Steps, state: PassState) -> None:
    """Facts from before the persona, or whose insights have died or been cut short."""
    while gaps := _asked_for(state, "reflection") or _unreflected(state):
        span, found = await steps.reader.facts(gaps[0])
        await _reflect(steps, state, span, found, gaps[0][1])
        if found:
            return


async def _spend_a_last_try(steps: Steps, state: PassState) -> None:
    """What was set aside on a bad day is made good without anyone having to ask."""
    since_changed = (e for e in state.set_aside if e.last_try and e.changed != state.changed)
    match next(since_changed, None):
        case SetAside(unread=("chunk", first, last)) if steps.model_works:
            await _read(steps, state, await steps.reader.chunk((first, last)))
        case SetAside(unread=(_, first, last)) if steps.model_works:
            await _reflect(steps, state, *await steps.reader.facts((first, last)))


async def _reflect(
    steps: Steps, state: PassState, span: Range, new: Sequence[FactRecord], rest: int | None = None
) -> None:
    reader = steps.reader
    words = " ".join(fact.text for fact in new)
    related = await reader.related(words, "fact", "insight") if new else []
    if related and span[0] > insights.NEAR:
        latest = await reader.reflections(span[0], insights.RESTING)
        related = insights.rested(related, span, latest)

    async def step(model: Model) -> list[Record]:
        reflection, made = await insights.reflect(
            state.character, span, new, related, reader.chunk_tokens // 2, model
        )
        return [reflection, *await forgetting.insights(reader, made)]

    unread: Unread = ("reflection", *span)
    if await steps.run(f"insights {span[0]}", step, (), unread, rest) is not None:
        state.reflected.append(span)
