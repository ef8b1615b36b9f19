"""Sets of positions, kept as sorted ranges."""

from collections.abc import Iterable, Sequence

from storymark_schemas.records import Range


def merge(ranges: Iterable[Range]) -> list[Range]:
    merged: list[Range] = []
    for first, last in sorted(ranges):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(last, merged[-1][1]))
        else:
            merged.append((first, last))
    return merged


def gaps(ranges: Iterable[Range], end: int) -> list[Range]:
    """The positions from 1 to `end` that are in none of `ranges`."""
    found, reached = [], 0
    for first, last in merge([*ranges, (end + 1, end + 1)]):
        if reached + 1 < first <= end + 1:
            found.append((reached + 1, first - 1))
        reached = last
    return found


def overlap(some: Iterable[Range], others: Sequence[Range]) -> bool:
    return any(a <= d and c <= b for a, b in some for c, d in others)
