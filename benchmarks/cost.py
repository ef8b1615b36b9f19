"""Model calls and input tokens, counted at a stand-in model."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.data import main_characters, storyline, table_talk
from benchmarks.rig import WAIT, rig
from benchmarks.scripted import Call
from benchmarks.stand_in import StandIn

STORIES = {"poppin-party": ("Poppin'Party", None), "atla": ("atla", 300)}
BOOKMARK_JOBS = ("Proposal", "Answers")
PERSONA = "Quick to act and slow to trust; loyal to old friends, and careful with money."


def turns(data: Path) -> Iterator[str]:
    """A turn is a line in the second half of a main character's: recall, sync, then the line."""
    for name, (cast, most) in STORIES.items():
        events, characters = storyline(data, name), main_characters(data, cast)
        lines = [[n for n, e in enumerate(events) if e.actor == who] for who in characters]
        played = sorted(n for own in lines for n in own[len(own) // 2 :])[:most]
        with rig(StandIn()) as it:
            for character in characters:
                it.client.set_persona(name, character, PERSONA)
            for start, turn in zip([0, *played], played, strict=False):
                it.extend(name, events[start:turn])
                it.client.recall(name, str(events[turn].actor), wait=WAIT)
        bookmarks = [call for call in it.model.calls if call.job in BOOKMARK_JOBS]
        yield f"{name}, {len(played)} turns"
        yield f"  bookmarks           {_each(bookmarks, len(played))} a turn"
        yield f"  and facts, insights {_each(it.model.calls, len(played))} a turn"


def coverage(data: Path) -> Iterator[str]:
    talk = table_talk(data)
    for size in (1_000, 10_000):
        with rig(StandIn(bookmarks=False)) as it:
            it.client.set_persona("all", "Laura", PERSONA)
            it.extend("all", talk[:size])
            it.client.sync("all", "Laura")
            it.client.recall("all", "Laura", wait=WAIT)
            assert it.client.status("all").views[0].covered == size
        yield f"{size:>6,} events  {_each(it.model.calls, size // 10)} for each 10"


def _each(calls: Sequence[Call], count: int) -> str:
    tokens = sum(call.tokens for call in calls)
    return f"{len(calls) / count:4.2f} calls, {tokens / count:5,.0f} input tokens"
