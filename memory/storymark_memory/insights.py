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
from storymark_schemas.records import (
    AnyRecord,
    FactRecord,
    InsightRecord,
    Range,
    Record,
    ReflectionRecord,
    memory_id,
)

RELATED_FACTS = 3
RELATED_INSIGHTS = 2
# An insight inherits the sources of all that it was shown. Unchecked, nearly every insight would
# rest on the story's opening, and one edit there would take them all. So lines that are more than
# NEAR positions back, once drawn on, sit out the next RESTING reflections.
FEW_SOURCES = 4
NEAR, RESTING = 300, 12


class InsightReply(Reply):
    facts: list[int] = at_most(MOST_CITES)
    text: str
    replaces: int | None


class Insights(Reply):
    insights: list[InsightReply]


def rested(
    related: Sequence[AnyRecord], span: Range, latest: Sequence[ReflectionRecord]
) -> list[AnyRecord]:
    """Of `related`, what the reflection on `span` may be shown, after the `latest` ones."""

    def far(record: Record, span: Range) -> list[Range]:
        edge = span[0] - NEAR
        return [(first, min(last, edge)) for first, last in record.sources if first <= edge]

    resting = [source for reflection in latest for source in far(reflection, reflection.range)]
    return [
        record
        for record in related
        if isinstance(record, Record) and not ranges.overlap(far(record, span), resting)
    ]


async def reflect(
    character: Character,
    span: Range,
    new: Sequence[FactRecord],
    related: Sequence[AnyRecord],
    persona_tokens: int,
    model: Model,
) -> tuple[ReflectionRecord, list[InsightRecord]]:
    """`new` is the facts of `span`, and `related` what a search for them found, best first."""
    if not new:
        return _reflection(character, span, []), []
    reach, ids = max(fact.reach for fact in new), {fact.id for fact in new}
    before = [r for r in related if isinstance(r, Record) and r.reach <= reach and r.id not in ids]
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
    reflection = _reflection(character, span, [*facts, *earlier])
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
            sources=reflection.sources,
            date=reflection.date,
        )
    if reply.insights and not insights:
        raise UnusableReply("The model wrote insights, but none that came from the facts shown.")
    return reflection, list(insights.values())


def _reflection(character: Character, span: Range, shown: Sequence[Record]) -> ReflectionRecord:
    sources = ranges.merge([span, *(source for record in shown for source in record.sources)])
    # A look back to before a change of persona must not find what the new one thinks.
    date = max(sources[-1][1], character.changed_at, *(record.date for record in shown))
    return ReflectionRecord(id=f"reflection-{span[0]}", range=span, sources=sources, date=date)


def _replaced(insight: InsightReply, earlier: Sequence[InsightRecord]) -> str | None:
    """The id of the insight that this one overturns. They must at least be about the same thing."""
    old = dict(enumerate(earlier, 1)).get(insight.replaces or 0)
    return old.id if old and terms(old.text) & terms(insight.text) else None


@cache
def _insights(most: int) -> type[Insights]:
    return create_model("Insights", __base__=Insights, insights=(list[InsightReply], at_most(most)))
