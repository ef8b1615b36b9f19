"""Commands on whole stories."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option, Typer, confirm

from storymark.cli.common import Json, Url, connect, counted, result

app = Typer()


@app.command()
def stories(url: Url = None, json: Json = False) -> None:
    """List the stories, each with its last position."""
    with connect(url) as client:
        found = client.stories()
    result(found, json, "\n".join(f"{story.position:>8}  {story.name}" for story in found))


@app.command()
def status(story: str, url: Url = None, json: Json = False) -> None:
    """Show how far a story's memory has come, what it has cost, and what is set aside."""
    with connect(url) as client:
        found = client.status(story)
    tokens = found.spend.input_tokens + found.spend.output_tokens
    spend = f"{counted(found.spend.calls, 'model call')}, {tokens:,} tokens"
    lines = [
        f"{found.name}: {counted(found.events, 'event')}, {spend} ({found.tokens_today:,} today)"
    ]
    for view in found.views:
        who = " with ".join([view.character, ", ".join(view.audience)][: 1 + bool(view.audience)])
        waiting = f", waiting {view.waiting:.0f} s" if view.waiting is not None else ""
        lines.append(
            f"{who}: {view.covered:,} of {view.events:,} read, {view.behind:,} behind{waiting}"
        )
        for step in view.set_aside:
            where = " for {:,} to {:,}".format(*step.positions) if step.positions else ""
            lines.append(f"  set aside: {step.step}{where}. {step.cause}")
    if found.unembeddable:
        lines.append(f"The embedder refused {counted(found.unembeddable, 'text')}.")
    result(found, json, "\n".join([*lines, *filter(None, [found.degraded])]))


@app.command()
def retry(
    story: Annotated[str | None, Argument(help="Left out: every story.")] = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Queue again the steps that were set aside, once their cause is mended."""
    with connect(url) as client:
        steps = client.retry(story)
    result({"steps": steps}, json, f"Queued {counted(steps, 'step')} again.")


@app.command()
def export(story: str, file: Path, url: Url = None, json: Json = False) -> None:
    """Write a story and its memory to a file that `import` reads."""
    with connect(url) as client:
        client.export(story, file)
    result({"bytes": file.stat().st_size}, json, f"Wrote {story} to {file}.")


@app.command()
def fork(
    story: str,
    into: Annotated[str, Argument(help="The new story's name.")],
    at: Annotated[int | None, Option(help="The last position to share.")] = None,
    at_event: Annotated[str | None, Option(help="Or the id of the last event to share.")] = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Start a story that shares another's past, and then goes its own way."""
    if at is not None and at_event is not None:
        raise BadParameter("Give --at or --at-event, not both.")
    with connect(url) as client:
        position = client.fork(story, into, at=at if at_event is None else at_event)
    result({"position": position}, json, f"{into} shares {story} up to position {position:,}.")


@app.command()
def delete(
    story: str,
    yes: Annotated[bool, Option("--yes", help="Do not ask first.")] = False,
    url: Url = None,
    json: Json = False,
) -> None:
    """Delete a story for good. Its forks keep what they share with it."""
    with connect(url) as client:
        if not yes:
            events = counted(client.status(story).events, "event")
            confirm(f"Delete {story}, with its {events}, for good?", abort=True, err=True)
        client.delete(story)
    result({"deleted": story}, json, f"Deleted {story}.")
