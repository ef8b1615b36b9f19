"""Insights: what a character makes of some facts, through their persona."""

from collections.abc import Sequence
from functools import cache

from pydantic import create_model

from storymark_backends.index.words import terms
from storymark_memory import prompts, ranges, text
from storymark_memory.grounding import Shown
from storymark_memory.model import MOST_CITES, Model, Reply, at_most
from storymark_schemas.characters import Character
from storymark_schemas.errors import UnusableReply
from storymark_schemas.records import AnyRecord, FactRecord, InsightRecord, Record, memory_id

RELATED_FACTS = 3
RELATED_INSIGHTS = 2
# An insight inherits the sources of each one that it was shown. Unchecked, every insight would
# soon rest on the story's opening, and one edit there would take them all.
FEW_SOURCES = 4


class InsightReply(Reply):
    facts: list[int] = at_most(MOST_CITES)
    text: str
    replaces: int | None


class Insights(Reply):
    insights: list[InsightReply]


async def reflect(
    character: Character,
    new: Sequence[FactRecord],
    related: Sequence[AnyRecord],
    persona_tokens: int,
    model: Model,
) -> list[InsightRecord]:
    """`related` is what a search for the new facts found, best first."""
    date, ids = max(fact.date for fact in new), {fact.id for fact in new}
    before = [record for record in related if record.date <= date and record.id not in ids]
    older = [record for record in before if isinstance(record, FactRecord)][:RELATED_FACTS]
    earlier = [
        record
        for record in before
        if isinstance(record, InsightRecord) and len(record.sources) <= FEW_SOURCES
    ][:RELATED_INSIGHTS]
    facts = sorted([*older, *new], key=lambda fact: fact.position)
    most = 1 + (len(new) + 3) // 6
    prompt = prompts.render(
        "insights",
        character=character,
        persona_tokens=persona_tokens,
        facts=facts,
        earlier=earlier,
        most=most,
        language=text.language(fact.text for fact in new),
    )
    reply = await model.ask(prompt, _insights(most))

    shown = Shown({number: fact.text for number, fact in enumerate(facts, 1)})
    inputs: list[Record] = [*facts, *earlier]
    sources = ranges.merge(span for record in inputs for span in record.sources)
    insights: dict[str, InsightRecord] = {}
    for insight in reply.insights:
        # A reading of a fact need share no word with it.
        numbers = shown.among([*insight.facts, *shown.behind(insight.text, insight.facts)])
        if not (numbers and insight.text.strip()) or prompt.copies_example(insight.text):
            continue
        linked = [facts[number - 1] for number in numbers]
        id = _replaced(insight, earlier)
        if id is None or id in insights:
            id = memory_id("insight", insight.text)
        insights[id] = InsightRecord(
            id=id,
            text=insight.text.strip(),
            facts=[fact.id for fact in linked],
            cites=list(dict.fromkeys(cite for fact in linked for cite in fact.cites)),
            at=linked[-1].at,
            sources=sources,
            date=date,
        )
    if reply.insights and not insights:
        raise UnusableReply("The model wrote insights, but none that came from the facts shown.")
    return list(insights.values())


def _replaced(insight: InsightReply, earlier: Sequence[InsightRecord]) -> str | None:
    """The id of the insight that this one overturns. They must at least be about the same thing."""
    old = dict(enumerate(earlier, 1)).get(insight.replaces or 0)
    return old.id if old and terms(old.text) & terms(insight.text) else None


@cache
def _insights(most: int) -> type[Insights]:
    return create_model("Insights", __base__=Insights, insights=(list[InsightReply], at_most(most)))
