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
        valid = sorted(self.among(claimed), key=lambda number: -scores[number])
        if not valid or 2 * scores[valid[0]] <= scores[best]:
            return [best]
        # Each further one must account for a word that the better ones do not.
        kept = []
        for number in valid:
            if words & self._terms[number]:
                kept.append(number)
                words -= self._terms[number]
        return sorted(kept)

    def among(self, claimed: Iterable[int]) -> list[int]:
        return sorted(set(claimed) & self._terms.keys())
