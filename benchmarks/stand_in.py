"""A seeded stand-in for a model, at the rates with which the BOOKMARKS reference was counted."""

import random
import re

from benchmarks.scripted import Call

QUESTIONS = 5
STATE_UPDATES = 0.25
LINES_PER_FACT = 5


class StandIn:
    def __init__(self, *, bookmarks: bool = True) -> None:
        self._chance = random.Random(0)
        self._bookmarks = bookmarks

    def __call__(self, call: Call) -> object:
        match call.job:
            case "Proposal":
                return self._propose(call)
            case "Answers":
                return {"answers": [self._answer(call, question) for question in call.questions]}
            case "Facts":
                lines = list(call.lines.items())[::LINES_PER_FACT]
                return {"facts": [{"lines": [n], "text": text[:90]} for n, text in lines]}
        picked = self._chance.sample(list(call.lines), min(2, len(call.lines)))
        made = [
            {"facts": [n], "text": f"I doubt {call.lines[n]}", "replaces": None} for n in picked
        ]
        return {"insights": made}

    def _propose(self, call: Call) -> object:
        chance, known = self._chance, list(call.listed)
        name = re.findall(r"Character: (\w+)", call.task)[0]
        scene = call.task.partition("Scene:")[2].partition("Known questions:")[0]
        words = re.findall(r"\w{5,}", scene) or ["silence"]
        chance.shuffle(known)
        reuse, new = [], []
        for _ in range(QUESTIONS * self._bookmarks):
            [match] = chance.choices(["reuse", "derive", "new"], [70, 20, 10])
            [kind] = chance.choices(["state", "behavior", "concept"], [40, 40, 20])
            if match == "reuse" and known:
                reuse.append(known.pop())
                continue
            word = chance.choice(words)
            question = {
                "state": f"What is the state of {word}?",
                "behavior": f"How does {name} react to {word}?",
                "concept": f"What is {word}?",
            }[kind]
            alike = [n for n, other in call.listed.items() if other[:9] == question[:9]]
            source = chance.choice(alike) if match == "derive" and alike else None
            new.append({"type": kind, "question": question, "from": source})
        return {"reuse": reuse, "new": new}

    def _answer(self, call: Call, question: str) -> object:
        # It always finds a first answer: a question left unknown would be skipped, and look cheap.
        has_answer = f"{question}\nSo far" in call.task
        if has_answer and self._chance.random() > STATE_UPDATES:
            return {"answer": None, "lines": []}
        number, text = list(call.lines.items())[-1]
        return {"answer": text[:80], "lines": [number]}
