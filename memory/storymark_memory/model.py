"""What a step needs of a model."""

from typing import Any, Protocol

from pydantic import BaseModel, ConfigDict, Field

from storymark_memory.prompts import Prompt

MOST_CITES = 4


class Reply(BaseModel):
    # Strict structured output wants closed objects; a reply with a field too many is still read.
    model_config = ConfigDict(
        json_schema_extra={"additionalProperties": False}, coerce_numbers_to_str=True
    )


class Model(Protocol):
    async def ask[R: Reply](self, prompt: Prompt, reply: type[R]) -> R: ...


def at_most(items: int) -> Any:
    """Stops a small model from going on for ever, without refusing a reply that ignores it."""
    return Field(json_schema_extra={"maxItems": items})
