"""Commands on a story's events and pins."""

from typing import Annotated, Any

from typer import Argument, BadParameter, Option, Typer

from storymark.cli.common import After, Json, Limit, Url, connect, counted, note, one_line, result

app = Typer()

Id = Annotated[str, Argument(help="As `events` or `pins` lists it.")]
NewId = Annotated[str | None, Option(help="An id of your own for it.")]
Actor = Annotated[str | None, Option(help="Who said or did it.")]
Witnesses = Annotated[
    list[str] | None, Option("--witness", help="A character or group that saw it; may repeat.")
]
Private = Annotated[bool, Option("--private", help="Nobody but its actor saw it.")]
At = Annotated[str | None, Option(help="Story time.")]
Sets = Annotated[
    list[str] | None, Option("--set", help="Certain state, as QUESTION=ANSWER; may repeat.")
]


@app.command()
def append(
    story: str,
    text: str,
    actor: Actor = None,
    witnesses: Witnesses = None,
    private: Private = False,
    at: At = None,
    sets: Sets = None,
    id: NewId = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Append one event. With no witness named, everyone saw it."""
    event = _fields(witnesses, private, sets, text=text, actor=actor, at=at, id=id)
    with connect(url) as client:
        done = client.append(story, [event])
    did = "was appended before, so nothing is added" if done.duplicates else "is appended"
    result(done, json, f"{done.ids[0]} {did}. {story} ends at position {done.position:,}.")


@app.command()
def events(
    story: str, after: After = 0, limit: Limit = 100, url: Url = None, json: Json = False
) -> None:
    """List events as they now read, each with its position and id."""
    with connect(url) as client:
        found = client.events(story, after=after, limit=limit)
    lines = (
        f"{e.position:>6}  {e.id}  {f'{e.actor}: ' * bool(e.actor)}{one_line(e.text)}"
        + _seen_by(e.witnesses)
        for e in found
    )
    result(found, json, "\n".join(lines))
    if len(found) == limit and not json:
        note(f"For more, add --after {found[-1].position}.")


@app.command()
def edit(
    story: str,
    id: Id,
    text: Annotated[str | None, Argument(help="Its new text.")] = None,
    actor: Actor = None,
    witnesses: Witnesses = None,
    private: Private = False,
    public: Annotated[bool, Option("--public", help="Everyone saw it.")] = False,
    at: At = None,
    sets: Sets = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Edit an event. What is left out stays as it is."""
    fields = _fields(witnesses, private, sets, text=text, actor=actor, at=at)
    if public and fields.setdefault("witnesses", None) is not None:
        raise BadParameter("--public cannot go with --witness or --private.")
    if not fields:
        raise BadParameter("Give the new text, or an option to change.")
    with connect(url) as client:
        position = client.edit(story, id, **fields)
    result({"position": position}, json, f"Edited {id}.")


@app.command()
def retract(story: str, id: Id, url: Url = None, json: Json = False) -> None:
    """Take an event back. Earlier positions and earlier forks still have it."""
    with connect(url) as client:
        position = client.retract(story, id)
    result({"position": position}, json, f"Retracted {id}.")


@app.command()
def erase(
    story: str,
    id: Annotated[str | None, Argument(help="The event's id.")] = None,
    actor: Annotated[str | None, Option(help="Or erase every event of this actor.")] = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Wipe an event and all made from it, for good, from every fork too."""
    with connect(url) as client:
        if id is not None and actor is None:
            result({"position": client.erase(story, id)}, json, f"Erased {id}.")
        elif actor is not None and id is None:
            erased = client.erase_actor(story, actor)
            result(erased, json, f"Erased {counted(erased.events, 'event')} of {actor}.")
        else:
            raise BadParameter("Give an event's id or --actor, and not both.")


@app.command()
def pin(
    story: str,
    text: str,
    witnesses: Annotated[
        list[str] | None,
        Option("--witness", help="A character or group that knows it; may repeat."),
    ] = None,
    id: NewId = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Pin lore or a hand-written memory. With no witness named, everyone knows it."""
    with connect(url) as client:
        done = client.pin(story, [{"text": text, "witnesses": witnesses, "id": id}])
    result(done, json, f"Pinned as {done.ids[0]}.")


@app.command()
def pins(
    story: str, after: After = 0, limit: Limit = 100, url: Url = None, json: Json = False
) -> None:
    """List pins: lore, corrections, and what was forgotten."""
    with connect(url) as client:
        found = client.pins(story, after=after, limit=limit)
    lines = []
    for p in found:
        does = f"{p.character} {'corrects' if p.text else 'forgets'} {p.question or p.replaces}"
        words = filter(None, [p.character and does, one_line(p.text or "")])
        lines.append(f"{p.position:>6}  {p.id}  {': '.join(words)}{_seen_by(p.witnesses)}")
    result(found, json, "\n".join(lines))
    if len(found) == limit and not json:
        note(f"For more, add --after {found[-1].position}.")


@app.command()
def unpin(
    story: str,
    id: Id,
    erase: Annotated[bool, Option("--erase", help="Also wipe its text, for good.")] = False,
    url: Url = None,
    json: Json = False,
) -> None:
    """Take a pin away. A memory that it corrected or forgot comes back."""
    with connect(url) as client:
        position = client.unpin(story, id, erase=erase)
    result({"position": position}, json, f"Unpinned {id}.")


def _fields(
    witnesses: list[str] | None, private: bool, sets: list[str] | None, **others: str | None
) -> dict[str, Any]:
    if private and witnesses:
        raise BadParameter("--private cannot go with --witness.")
    if any("=" not in pair for pair in sets or ()):
        raise BadParameter("--set takes QUESTION=ANSWER.")
    answers = sets and {q.strip(): a.strip() for q, a in (pair.split("=", 1) for pair in sets)}
    fields = {**others, "witnesses": [] if private else witnesses, "sets": answers}
    return {name: value for name, value in fields.items() if value is not None}


def _seen_by(witnesses: list[str] | None) -> str:
    return "" if witnesses is None else f"  (to {', '.join(witnesses) or 'nobody else'})"
