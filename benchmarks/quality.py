"""Evidence recall on LoCoMo, with no model."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from benchmarks.rig import rig
from storymark_lab.locomo import conversations, evidence_recall

# The ranking's weights were chosen on these; the others are held out.
TUNED_ON = ("conv-26", "conv-30")


def locomo(data: Path) -> Iterator[str]:
    talks = list(conversations(data / "locomo/locomo.json"))
    with rig() as it:
        scores = {talk.name: evidence_recall(it.client, talk) for talk in talks}
    held_out = [talk for talk in talks if talk.name not in TUNED_ON]
    for name, part in (("held out", held_out), ("all", talks)):
        sizes = [len(talk.questions) for talk in part]
        score = fmean([scores[talk.name] for talk in part], sizes)
        yield f"{name:<10}{score:.3f} of the evidence for {sum(sizes)} questions"
