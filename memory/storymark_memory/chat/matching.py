"""How a history differs from a chat that is known."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import pairwise

from storymark_backends.store.chats import Chat, Line
from storymark_memory.chat.history import Said

MOST_DELETED = 4
"""A longer gap inside a history is hidden or cut to save room, and stays in the story."""
OPENING, WINDOW = 2, 8
"""Some apps cut a history after its opening lines, once it has a window's worth of others."""
SURE = 8
"""Shared lines that identify a chat, however much else a history holds."""

Run = tuple[int, int, int]
"""Lines that both have: where they start in the chat and in the history, and how many."""


@dataclass
class Match:
    chat: Chat
    shared: list[Line] = field(default_factory=list)
    edited: list[tuple[Line, Said]] = field(default_factory=list)
    deleted: list[Line] = field(default_factory=list)
    moved: list[Line] = field(default_factory=list)
    """Lines that turn out to be instructions: they keep their distance from the end."""
    dropped: list[Line] = field(default_factory=list)
    """The chat's lines after the last that is shared."""
    new: list[Said] = field(default_factory=list)
    """The history's."""
    reached: int = 0
    """How many of the history's lines come before the new ones."""
    from_the_start: bool = False

    @property
    def is_reroll(self) -> bool:
        """Whether no line of the player's is dropped."""
        return all(line.kind != "p" for line in self.dropped)

    @property
    def is_mostly_shared(self) -> bool:
        return len(self.shared) >= SURE or 2 * len(self.shared) >= self.reached > 0

    @property
    def rank(self) -> tuple[int, bool, int]:
        changes = len(self.edited) + len(self.deleted) + len(self.dropped)
        return len(self.shared), self.from_the_start, -changes


def match(chat: Chat, said: Sequence[Said]) -> Match:
    """Of the chat A B C D E F G and the history B c D F H: c is an edit, E is deleted, G dropped,
    and H new. A is only cut off."""
    notes = {line.digest for line in chat.lines if line.kind == "i"}
    lines = [line for line in chat.lines if line.kind not in "ix"]
    doubled = {id(line) for two in pairwise(said) if all(s.by_player for s in two) for line in two}
    said = [line for line in said if not (line.digest in notes and id(line) in doubled)]
    runs = _until_one_is_back(_shared_runs(lines, said), chat, lines, said)
    if not runs:
        return Match(chat, new=said)

    found = Match(chat, [line for at, _, size in runs for line in lines[at : at + size]])
    first, first_said, _ = runs[0]
    found.from_the_start = first == first_said and not chat.cut
    if found.from_the_start:
        found.edited = pair(lines[:first], said[:first])[0]
    unplaced: list[Said] = []
    for (at, at_said, size), (upto, upto_said, _) in pairwise(runs):
        gone, come = lines[at + size : upto], said[at_said + size : upto_said]
        is_cut = at + size <= OPENING and not chat.cut and len(lines) - upto >= WINDOW
        if len(gone) == len(come) or (len(gone) <= MOST_DELETED and not is_cut):
            edited, deleted = pair(gone, come)
            found.edited += edited
            found.deleted += deleted
        unplaced += come

    at, at_said, size = runs[-1]
    found.dropped, found.new = lines[at + size :], said[at_said + size :]
    found.reached = at_said + size
    later = {line.digest for line in [*unplaced, *found.new] if id(line) in doubled}
    left = [line for line in [*found.deleted, *found.dropped] if _is_doubled(line, lines)]
    # While a chat is shorter than an instruction's distance from the end, that comes first.
    found.moved = [line for line in [*lines[: min(first, 1)], *left] if line.digest in later]
    found.deleted = [line for line in found.deleted if line not in found.moved]
    found.dropped = [line for line in found.dropped if line not in found.moved]
    found.new = [line for line in found.new if all(line.digest != m.digest for m in found.moved)]
    return found


def pair(gone: Sequence[Line], come: Sequence[Said]) -> tuple[list[tuple[Line, Said]], list[Line]]:
    """Which lines have become which, and which are left over. A line does not change sides."""
    pairs, left = list[tuple[Line, Said]](), list[Line]()
    for line in gone:
        if len(pairs) < len(come) and come[len(pairs)].by_player == (line.kind == "p"):
            pairs.append((line, come[len(pairs)]))
        else:
            left.append(line)
    return pairs, left


def _shared_runs(lines: Sequence[Line], said: Sequence[Said]) -> list[Run]:
    """Of equal ones, the latest counts."""
    old, new = [line.digest for line in lines[::-1]], [line.digest for line in said[::-1]]
    blocks = SequenceMatcher(None, old, new).get_matching_blocks()[-2::-1]
    runs = [(len(old) - at - size, len(new) - at_said - size, size) for at, at_said, size in blocks]
    # A player says "yes" more than once: out of step, their lines alone show nothing.
    while len(runs) > 1 and runs[-1][0] - runs[-1][1] != runs[-2][0] - runs[-2][1]:
        at, _, size = runs[-1]
        if any(line.kind != "p" for line in lines[at : at + size]):
            break
        runs.pop()
    return runs


def _until_one_is_back(
    runs: list[Run], chat: Chat, lines: Sequence[Line], said: Sequence[Said]
) -> list[Run]:
    """A log takes nothing in between, so all that follows a deleted line's return is new."""
    for n, ((at, at_said, size), (upto, upto_said, _)) in enumerate(pairwise(runs), 1):
        come = {line.digest for line in said[at_said + size : upto_said]}
        gap = range(lines[at + size - 1].place, lines[upto].place)
        deleted = (line.digest for line in chat.lines if line.kind == "x" and line.place in gap)
        if len(come) > upto - at - size and come.intersection(deleted):
            return runs[:n]
    return runs


def _is_doubled(line: Line, lines: list[Line]) -> bool:
    """Whether it is one of two player's lines in a row, as an instruction in their role is."""
    at = lines.index(line)
    return "pp" in "".join(other.kind for other in lines[max(at - 1, 0) : at + 2])
