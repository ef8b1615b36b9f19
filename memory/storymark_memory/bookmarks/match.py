"""Matching: each proposed question reuses a bookmark, derives from one, or starts anew."""

from collections.abc import Sequence

from storymark_backends.store.views import DeclaredBookmark
from storymark_memory import text
from storymark_memory.bookmarks.propose import MOST_QUESTIONS, NewQuestion, Proposal
from storymark_schemas.records import BookmarkRecord, Record, memory_id

QUESTION_TOKENS = 150


def id_of(new: NewQuestion) -> str:
    return memory_id("bookmark", new.question)


def match(
    proposal: Proposal, known: Sequence[BookmarkRecord], existing: set[str], made_from: Record
) -> tuple[list[str], list[BookmarkRecord]]:
    """The ids of the active bookmarks, and the records of those among them that are new.

    A question that is among the `existing` ids is reused, whatever the model called it.
    """
    numbered = dict(enumerate(known, 1))
    new = {id_of(question): question for question in proposal.new}
    reused = [numbered[number].id for number in proposal.reuse if number in numbered]
    # What is new in the scene goes first: a small model reuses all that it is shown.
    active = list(dict.fromkeys([*new, *reused]))[:MOST_QUESTIONS]
    return active, [
        _start(id, new[id], numbered.get(new[id].source or 0), made_from)
        for id in active
        if id in new and id not in existing
    ]


def declared(
    declaration: DeclaredBookmark, stored: BookmarkRecord | None, *, read_whole: bool = False
) -> BookmarkRecord:
    """The record that a declared bookmark goes on from."""
    if stored and (
        stored.pinned or (stored.type == declaration.type and not (read_whole and stored.skimmed))
    ):
        return stored
    # It starts over. Its sources keep its versions ahead of those that they replace.
    return BookmarkRecord(
        id=declaration.id,
        question=declaration.question,
        type=declaration.type,
        sources=stored.sources if stored else [],
        date=stored.date if stored else 0,
    )


def _start(
    id: str, new: NewQuestion, source: BookmarkRecord | None, made_from: Record
) -> BookmarkRecord:
    question = text.clip(new.question.strip(), QUESTION_TOKENS)
    record = BookmarkRecord(**dict(made_from), id=id, question=question, type=new.type)
    if source and source.answer and source.type == new.type:
        # The answer is to another question, so it is shown to the model but never served.
        record.basis = f"{source.question} {source.answer}"
        record.synced_to, record.skimmed, record.cites = (
            source.synced_to,
            source.skimmed,
            source.cites,
        )
    return record
