"""The second half of a pass: facts for a few chunks, then insights from them."""

from collections.abc import Sequence

from storymark_backends.store.views import PassState
from storymark_backends.store.work import Failure, Outcome
from storymark_memory import facts, insights, ranges, text
from storymark_memory.facts import Chunk
from storymark_memory.model import Model
from storymark_schemas.records import FactRecord, Range, kind_of
from storymark_workers.steps import Steps

RELEVANT = {"fact": 6, "insight": 3}


async def remember(steps: Steps, state: PassState) -> bool:
    """True if the whole view was asked for, and some of it is still to do."""
    reflected = await _reflect_on_leftovers(steps, state)
    retry = state.failed[:1]
    # The newest chunk is what the scene needs. The oldest is so that, in time, all is read.
    if (state.recalled or not state.whole) and (gaps := _gaps(state)) and gaps[-1][1] == state.last:
        await _read(steps, state, await steps.reader.chunk(gaps[-1], from_end=True))
    if gaps := _gaps(state) or retry * (not state.whole):
        await _read(steps, state, await steps.reader.chunk(gaps[0]))
    return state.whole and (reflected or bool(_gaps(state)))


async def note_relevant(steps: Steps, state: PassState) -> None:
    """Find what the scene calls to mind now, so that a recall without a query need not search."""
    if not state.focus:
        return
    scene = await steps.reader.scene()
    related = await steps.reader.related(" ".join(map(text.spoken, scene)), *RELEVANT)
    ids = [record.id for record in related]
    relevant = [
        id
        for kind, most in RELEVANT.items()
        for id in [i for i in ids if kind_of(i) == kind][:most]
    ]
    if relevant != state.focus.relevant and state.focus.date == state.last:
        await steps.commit(Outcome([state.focus.model_copy(update={"relevant": relevant})]))


def _gaps(state: PassState) -> list[Range]:
    return ranges.gaps([*state.covered, *state.failed], state.last)


async def _read(steps: Steps, state: PassState, chunk: Chunk) -> None:
    covered = ranges.merge([*state.covered, chunk.range])

    async def step(model: Model) -> Outcome:
        return Outcome([chunk.record(), *await facts.extract(chunk, model)], covered)

    if outcome := await steps.run(
        "facts", step, [*chunk.lead_in, *chunk.events], Failure(range=chunk.range)
    ):
        state.covered = covered
        await _reflect(steps, state, [r for r in outcome.records if isinstance(r, FactRecord)])
    else:
        state.failed.append(chunk.range)


async def _reflect_on_leftovers(steps: Steps, state: PassState) -> bool:
    """Facts from before the persona, or whose insight step was cut short or failed."""
    if not state.character.persona:
        return False
    reader = steps.reader
    ids = await reader.backends.store.work.unreflected(reader.view, facts.MOST_FACTS)
    return await _reflect(steps, state, await reader.memories(ids, FactRecord))


async def _reflect(steps: Steps, state: PassState, new: Sequence[FactRecord]) -> bool:
    if not (new and state.character.persona):
        return False
    reader, ids = steps.reader, [fact.id for fact in new]
    related = await reader.related(" ".join(fact.text for fact in new), "fact", "insight")

    async def step(model: Model) -> Outcome:
        made = await insights.reflect(
            state.character, new, related, reader.chunk_tokens // 2, model
        )
        return Outcome(made, reflected=ids)

    return await steps.run("insights", step, failure=Failure(facts=ids)) is not None
