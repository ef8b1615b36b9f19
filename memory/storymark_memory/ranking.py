"""From the scores of a search to an order."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from storymark_backends.index.words import terms
from storymark_backends.store.views import Spans
from storymark_memory import text
from storymark_schemas.events import Event

# `docs/benchmarks.md` says what these were tuned on.
NEIGHBOUR_SHARES = {-2: 0.3, -1: 0.3, 1: 0.5, 2: 0.35}
ACTOR_LIFT = 1.0
SHARPNESS = 1.5
"""Above 1, so that a run of faint matches does not add up to more than one good one."""
FULL_LINE = 8
"""Words that a line needs before its vector is about more than its speaker's name."""

REACH = max(NEIGHBOUR_SHARES)
UNRELATED = 0.15
"""A cosine that texts reach with nothing in common."""
RELATED = 0.4

Scores = dict[Any, float]
"""By the position of an event, or the id of a memory."""


@dataclass
class Found:
    words: Scores = field(default_factory=dict)
    meaning: Scores = field(default_factory=dict)
    unembedded: set[Any] = field(default_factory=set)

    def scores(self) -> Scores:
        """Both lists on one scale, and summed; best first."""
        scores = _scaled(self.words, 0)
        for ref in self.unembedded:
            scores[ref] *= 2  # Or the newest lines would lose to any that merely have a vector.
        # What is missing from a full list scored no more than its last.
        floor = max(UNRELATED, min(self.meaning.values(), default=0) * (len(self.meaning) > 20))
        for ref, score in _scaled(self.meaning, floor).items():
            scores[ref] = scores.get(ref, 0) + score
        return dict(sorted(scores.items(), key=lambda item: -item[1]))

    def bears(self, ref: object) -> bool:
        """Whether it is about the query at all: a search by meaning always finds something."""
        return ref in self.words or self.meaning.get(ref, 0) >= RELATED

    def __or__(self, other: Found) -> Found:
        return Found(
            self.words | other.words,
            self.meaning | other.meaning,
            self.unembedded | other.unembedded,
        )


def rank(query: str, scores: Mapping[int, float], near: Spans) -> list[tuple[float, Event]]:
    """Events best first. An answer often follows the line that matches, so hits share scores."""
    asked = terms(query)
    named = {a for a in {event.actor for event in near.events} if a and text.names(asked, a)}
    own = {}
    for event in near.events:
        score = scores.get(event.position, 0)
        if score and event.actor in named and not (said := terms(event.text)) & asked:
            score *= min(1, len(said) / FULL_LINE)  # "Jack: Who?" is found by the name alone.
        own[event.position] = score**SHARPNESS
    shared = dict(own)
    for hit, span in near.spans:
        for offset, position in enumerate(span, -span.index(hit)):
            shared[position] += NEIGHBOUR_SHARES.get(offset, 0) * own[hit]
    ranked = [(shared[e.position] * (1 + ACTOR_LIFT * (e.actor in named)), e) for e in near.events]
    return sorted(ranked, key=lambda item: (-item[0], -item[1].position))


def _scaled(hits: Scores, floor: float) -> Scores:
    top = max(hits.values(), default=0)
    return {ref: (score - floor) / (top - floor) for ref, score in hits.items() if score > floor}
