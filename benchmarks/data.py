"""The stories that the benchmarks read, from the folder that `--data` names."""

import json
from pathlib import Path

from storymark_schemas.events import NewEvent


def table_talk(data: Path) -> list[NewEvent]:
    """CRD3: real tabletop play."""
    return [
        NewEvent(actor=turn["NAMES"][0].title(), text=text)
        for episode in sorted((data / "crd3").glob("*.json"))
        for turn in json.loads(episode.read_bytes())["TURNS"]
        if (text := " ".join(turn["UTTERANCES"]).strip())
    ]


def storyline(data: Path, name: str) -> list[NewEvent]:
    """One of the BOOKMARKS paper's stories."""
    events = []
    for chapter in json.loads((data / "storylines" / f"{name}.json").read_bytes()).values():
        for line in chapter:
            actor = (line.get("characters") or [line.get("character")])[0]
            events.append(NewEvent(actor=actor, text=line["action"].removeprefix(f"{actor}: ")))
    return events


def main_characters(data: Path, cast: str) -> list[str]:
    return list(json.loads((data / "storylines/all_characters.json").read_bytes())[cast]["major"])
