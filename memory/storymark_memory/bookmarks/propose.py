"""Proposing: which questions does this scene raise?"""

from collections.abc import Sequence

from pydantic import Field

from storymark_memory import prompts, text
from storymark_memory.model import Model, Reply, at_most
from storymark_schemas.characters import BookmarkType, Character
from storymark_schemas.events import Event
from storymark_schemas.records import BookmarkRecord

MOST_QUESTIONS = 5
MOST_NEW = 3
MOST_KNOWN = 10


class NewQuestion(Reply):
    # The type comes first: asked for it afterwards, a small model calls everything a concept.
    type: BookmarkType
    question: str
    source: int | None = Field(alias="from")


class Proposal(Reply):
    reuse: list[int] = at_most(MOST_QUESTIONS)
    new: list[NewQuestion] = at_most(MOST_NEW)


async def propose(
    character: Character,
    scene: Sequence[Event],
    known: Sequence[BookmarkRecord],
    chunk_tokens: int,
    model: Model,
) -> Proposal:
    """The numbers in the proposal count through `known`, from 1."""
    prompt = prompts.render(
        "propose",
        character=character,
        persona_tokens=chunk_tokens // 6,
        scene=scene,
        line_tokens=chunk_tokens // 8,
        known=known,
        most=MOST_QUESTIONS,
        language=text.language(event.text for event in scene),
    )
    proposal = await model.ask(prompt, Proposal)
    proposal.new = [
        new
        for new in proposal.new
        if new.question.strip() and not prompt.copies_example(new.question)
    ]
    return proposal
