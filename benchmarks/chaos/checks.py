"""What must hold afterwards. Each check yields what is wrong."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from benchmarks.chaos.faults import MARKER, Span
from benchmarks.scripted import Call
from storymark import Client
from storymark_backends.model.gateway import COUNT_TOKENS
from storymark_schemas.events import NewEvent

COMMIT_SECONDS = 1.5
"""For how long after its reply a call counts as in flight, on a machine that is overloaded."""


def story(
    client: Client, name: str, sent: Sequence[NewEvent], synced: bool, file: Path
) -> Iterator[str]:
    stored = client.events(name, limit=1000)
    while page := client.events(name, after=stored[-1].position, limit=1000):
        stored += page
    if [(e.id, e.text) for e in stored] != [(e.id, e.text) for e in sent]:
        yield f"{name}: its {len(stored)} events are not the {len(sent)} that were acknowledged"

    [view] = client.status(name).views
    if view.behind or view.waiting or view.set_aside or (synced and view.covered != view.events):
        yield f"{name}: a demand was not met: {view}"

    client.export(name, file)
    lines = [json.loads(line) for line in file.read_text().splitlines()]
    records = [line["record"] for line in lines if "record" in line]
    for kind in ("chunk", "reflection"):
        ranges = sorted(record["range"] for record in records if record["kind"] == kind)
        if not ranges or any(a[1] >= b[0] for a, b in pairwise(ranges)):
            yield f"{name}: {kind} records are missing, or cover some events twice: {ranges}"
    versions = Counter(
        (record["id"], record.get("synced_to"), str(record["sources"]))
        for record in records
        if record["kind"] in ("bookmark", "fact", "insight")
    )
    yield from (
        f"{name}: {version} is stored {n} times" for version, n in versions.items() if n > 1
    )

    seen = [event.text for event in sent if not event.witnesses]
    asked = MARKER.findall(seen[len(seen) // 2])[0]
    recall = client.recall(name, "Mira", asked, wait=60)
    if not any(asked in MARKER.findall(quote.text) for quote in recall.quotes):
        yield f"{name}: the index does not find {asked}"
    if recall.bookmarks[0].answer != seen[-1]:
        yield f"{name}: its bookmark is not up to date: {recall.bookmarks[0]}"
    served = MARKER.findall(recall.model_dump_json() + json.dumps(records))
    if strays := set(served) - set(MARKER.findall(" ".join(seen))):
        yield f"{name}: Mira has lines of another story or view: {strays}"


def repeats(answered: Sequence[tuple[Call, Span]]) -> list[Span]:
    """The calls that were answered, and whose work a later call did again."""
    first: dict[str, Span] = {}
    repeated: dict[Span, None] = {}
    for call, span in sorted(answered, key=lambda pair: pair[1].start):
        if call.job == "Greeting" or call.body["max_tokens"] == COUNT_TOKENS:
            continue
        # A chunk that is read again may have grown meanwhile.
        for work in call.lines.values() if call.job == "Facts" else [call.task]:
            if work in first:
                repeated[first[work]] = None
            first[work] = span
    return list(repeated)


def in_flight(call: Span, faults: Sequence[Span]) -> bool:
    return any(
        fault.worker in (None, call.worker)
        and call.start - COMMIT_SECONDS <= fault.end
        and fault.start <= call.end + COMMIT_SECONDS
        for fault in faults
    )
