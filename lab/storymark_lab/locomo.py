"""Evidence recall on LoCoMo (Maharana et al., 2024): do the quotes hold the lines that answer?"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from statistics import mean

from storymark_producers.client import Client
from storymark_schemas.events import MOST_EVENTS, NewEvent

ADVERSARIAL = 5
WAIT = 600


@dataclass
class Conversation:
    name: str
    events: list[NewEvent]
    questions: list[tuple[str, set[str]]]
    """Each with the ids of its evidence."""


def conversations(path: Path) -> Iterator[Conversation]:
    for sample in json.loads(path.read_bytes()):
        talk, events = sample["conversation"], []
        for session in (f"session_{n}" for n in count(1)):
            if session not in talk:
                break
            at = talk[f"{session}_date_time"]
            events += [
                NewEvent(id=turn["dia_id"], actor=turn["speaker"], text=turn["text"], at=at)
                for turn in talk[session]
            ]
        ids = {event.id for event in events}
        questions = [
            (qa["question"], evidence)
            for qa in sample["qa"]
            if qa["category"] != ADVERSARIAL
            and (
                evidence := {id for id in re.findall(r"D\d+:\d+", str(qa["evidence"])) if id in ids}
            )
        ]
        yield Conversation(sample["sample_id"], events, questions)


def evidence_recall(client: Client, conversation: Conversation) -> float:
    """The mean share of a question's evidence that is among the ten quotes for it."""
    story = f"locomo {conversation.name}"
    for start in range(0, len(conversation.events), MOST_EVENTS):
        client.append(story, conversation.events[start : start + MOST_EVENTS])
    return mean(
        len(
            evidence
            & {quote.id for quote in client.recall(story, "reader", question, wait=WAIT).quotes}
        )
        / len(evidence)
        for question, evidence in conversation.questions
    )
