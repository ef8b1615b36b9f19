"""Tying what a model wrote to what it was shown."""

from collections import Counter
from collections.abc import Iterable, Mapping

from storymark_backends.index.words import terms


class Shown:
    """The numbered texts of a prompt."""

    def __init__(self, texts: Mapping[int, str]) -> None:
        self._terms = {number: terms(text) for number, text in texts.items()}
        self._counts = Counter(term for found in self._terms.values() for term in found)

    def behind(self, said: str, claimed: Iterable[int]) -> list[int]:
        """The numbers of the texts behind `said`; none if it shares no word with any.

        Small models often miscount, so what they claim stands only if it matches about as well as
        the best match does.
        """
        words = terms(said)
        scores = {
            number: sum(1 / self._counts[term] for term in words & found)
            for number, found in self._terms.items()
        }
        best = max(scores, key=lambda number: (scores[number], number), default=None)
        if best is None or not scores[best]:
            return []
        valid = self.among(claimed)
        if valid and 2 * max(scores[number] for number in valid) > scores[best]:
            return [number for number in valid if scores[number]]
        return [best]

    def among(self, claimed: Iterable[int]) -> list[int]:
        return sorted(set(claimed) & self._terms.keys())
