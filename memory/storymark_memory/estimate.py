"""What reading a whole view will cost, for those who ask for that."""

import math

from storymark_backends.store.views import Backlog
from storymark_schemas.characters import Estimate

# Instructions and examples in each call; and an insight step's share of facts and persona.
PROMPT_TOKENS = 450
INSIGHT_TOKENS = 850
LINE_TOKENS = 8


def of_facts(backlog: Backlog, chunk_tokens: int) -> Estimate:
    estimate = _of_reading(backlog.uncovered, backlog.mean_bytes, chunk_tokens)
    if backlog.has_persona:
        reflections = (
            estimate.calls
            + _of_reading(backlog.unreflected, backlog.mean_bytes, chunk_tokens).calls
        )
        estimate.calls += reflections
        estimate.input_tokens += reflections * INSIGHT_TOKENS
    return estimate


def of_bookmark(backlog: Backlog, chunk_tokens: int) -> Estimate:
    return _of_reading(backlog.events, backlog.mean_bytes, chunk_tokens)


def _of_reading(events: int, mean_bytes: float, chunk_tokens: int) -> Estimate:
    size = math.ceil(events * (mean_bytes / 3 + LINE_TOKENS))
    calls = math.ceil(size / chunk_tokens)
    return Estimate(events=events, calls=calls, input_tokens=size + calls * PROMPT_TOKENS)
