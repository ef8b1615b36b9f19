"""The second half of a pass: facts for a few chunks, then insights from them."""

from collections.abc import Sequence

from storymark_backends.store.views import Covering, PassState, Unread
from storymark_backends.store.work import Failure
from storymark_memory import facts, forgetting, insights, ranges, text
from storymark_memory.facts import Chunk
from storymark_memory.model import Model
from storymark_schemas.records import FactRecord, Range, Record, kind_of
from storymark_workers.steps import Steps

RELEVANT = {"fact": 6, "insight": 3, "pin": 4}


async def remember(steps: Steps, state: PassState) -> bool:
    """True if the whole view, or all its insights, were asked for and some is still to do."""
    retry = [] if state.whole else _failed(state, "chunk")[:1]
    await _reflect_on_leftovers(steps, state)
    if state.whole == "insights" and not state.recalled:
        return bool(_unreflected(state))
    # The newest chunk is what the scene needs. The oldest is so that, in time, all is read.
    if (state.recalled or not state.whole) and (gaps := _gaps(state)) and gaps[-1][1] == state.last:
        await _read(steps, state, await steps.reader.chunk(gaps[-1], from_end=True))
    while gaps := _gaps(state) or retry:
        await _read(steps, state, chunk := await steps.reader.chunk(gaps[0]))
        if chunk.events or gaps is retry:
            break
    return bool(state.whole and (_unreflected(state) or (state.whole == "all" and _gaps(state))))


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


def _failed(state: PassState, covering: Covering) -> list[Range]:
    return [(first, last) for kind, first, last in state.failed if kind == covering]


def _gaps(state: PassState) -> list[Range]:
    return ranges.gaps([*state.covered, *_failed(state, "chunk")], state.last)


def _unreflected(state: PassState) -> list[Range]:
    if not state.character.persona:
        return []
    not_now = [*ranges.gaps(state.covered, state.last), *_failed(state, "reflection")]
    return ranges.gaps([*state.reflected, *not_now], state.last)


async def _read(steps: Steps, state: PassState, chunk: Chunk) -> None:
    async def step(model: Model) -> list[Record]:
        found = await facts.extract(chunk, model) if chunk.events else []
        return [chunk.record(), *await forgetting.facts(steps.reader, found)]

    unread: Unread = ("chunk", *chunk.range)
    made = await steps.run("facts", step, [*chunk.lead_in, *chunk.events], Failure(unread=unread))
    if made is None:
        state.failed.append(unread)
        return
    state.covered.append(chunk.range)
    if state.character.persona:
        await _reflect(steps, state, chunk.range, [r for r in made if isinstance(r, FactRecord)])


async def _reflect_on_leftovers(steps: Steps, state: PassState) -> None:
    """Facts from before the persona, or whose insights have died, failed or been cut short."""
    retry = _failed(state, "reflection")[:1] if state.character.persona and not state.whole else []
    while gaps := _unreflected(state) or retry:
        span, found = await steps.reader.facts(gaps[0])
        await _reflect(steps, state, span, found)
        if found or gaps is retry:
            return


async def _reflect(steps: Steps, state: PassState, span: Range, new: Sequence[FactRecord]) -> None:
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
    if await steps.run("insights", step, failure=Failure(unread=unread)) is None:
        state.failed.append(unread)
    else:
        state.reflected.append(span)
