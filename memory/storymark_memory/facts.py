"""Facts: what happened in a chunk."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from pydantic import create_model

from storymark_memory import prompts, text
from storymark_memory.grounding import Shown
from storymark_memory.model import MOST_CITES, Model, Reply, at_most
from storymark_schemas.errors import UnusableReply
from storymark_schemas.events import Event
from storymark_schemas.records import ChunkRecord, FactRecord, Range, memory_id

TOKENS_PER_FACT = 250
MOST_FACTS = 16


@dataclass(frozen=True)
class Chunk:
    range: Range
    """It may reach over events outside the view, and over retracted ones."""
    events: Sequence[Event]
    lead_in: Sequence[Event]

    def record(self) -> ChunkRecord:
        first, last = self.range
        return ChunkRecord(
            id=f"chunk-{first}",
            range=self.range,
            sources=[(self.lead_in[0].position if self.lead_in else first, last)],
            date=last,
            events=len(self.events),
        )


class FactReply(Reply):
    text: str
    lines: list[int] = at_most(MOST_CITES)


class Facts(Reply):
    facts: list[FactReply]


async def extract(chunk: Chunk, model: Model) -> list[FactRecord]:
    lines = {event.position: text.spoken(event) for event in chunk.events}
    size = sum(map(text.cost, chunk.events))
    most = min(MOST_FACTS, min(len(lines) + 1, 6) + size // TOKENS_PER_FACT)
    prompt = prompts.render(
        "facts",
        events=chunk.events,
        lead_in=chunk.lead_in,
        most=most,
        language=text.language(lines.values()),
    )
    reply = await model.ask(prompt, _facts(most))

    shown, read = Shown(lines), chunk.record()
    events = {event.position: event for event in chunk.events}
    facts: dict[str, FactRecord] = {}
    for fact in reply.facts:
        cited = [events[position] for position in shown.behind(fact.text, fact.lines)]
        if cited and not prompt.copies_example(fact.text):
            id = memory_id("fact", fact.text)
            facts[id] = FactRecord(
                id=id,
                text=fact.text.strip(),
                cites=[event.id for event in cited],
                position=cited[-1].position,
                at=cited[-1].at,
                speaker=_speaker(cited),
                sources=read.sources,
                date=read.date,
            )
    if reply.facts and not facts:
        raise UnusableReply("The model wrote facts, but none that came from the lines shown.")
    return sorted(facts.values(), key=lambda fact: fact.position)


def _speaker(cited: Sequence[Event]) -> str | None:
    actors = {None if _is_deed(event) else event.actor for event in cited}
    return actors.pop() if len(actors) == 1 else None


def _is_deed(event: Event) -> bool:
    """From Tom, "Tom bars the gate" is what he did, but "Tom is the king" is only his word."""
    opening = event.text.removeprefix(f"{event.actor} ")
    return opening != event.text and not opening.startswith(
        ("is ", "was ", "has ", "had ", "owns ")
    )


@cache
def _facts(most: int) -> type[Facts]:
    return create_model("Facts", __base__=Facts, facts=(list[FactReply], at_most(most)))
