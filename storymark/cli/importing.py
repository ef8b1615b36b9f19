"""The command that brings a file into a story."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option, Typer

from storymark.cli.common import Json, Url, connect, counted, note, result

if TYPE_CHECKING:
    from storymark import Client
    from storymark_producers.importing import Imported

MOST_SYNCED = 8
"""Each character reads the whole story, so a crowd is not synced unasked."""
POLL_SECONDS = 0.5

app = Typer()


@app.command("import")
def import_(
    file: Annotated[
        Path,
        Argument(
            help="A Discord, SillyTavern or OpenAI chat; a character card or lorebook; "
            "JSONL events; `NAME: line` lines; or an export."
        ),
    ],
    story: Annotated[str, Option(help="The story to add it to; for an export, a new one.")],
    character: Annotated[
        str | None, Option(help="The name for {{char}} or the assistant, and whom to sync.")
    ] = None,
    user: Annotated[str | None, Option(help="The name for {{user}} or the user's role.")] = None,
    hidden: Annotated[bool, Option("--hidden", help="Keep SillyTavern's hidden lines.")] = False,
    sync: Annotated[
        bool,
        Option("--sync", help="Then have its characters read the story. This calls the model."),
    ] = False,
    url: Url = None,
    json: Json = False,
) -> None:
    """Add a chat, script, card or lorebook to a story. Again, it adds only what is new."""
    from storymark import output
    from storymark_producers.importing import Imported, import_file

    with connect(url) as client:
        with output.progress() as bar:
            task = bar.add_task("Importing", total=None)

            def show(so_far: Imported) -> None:
                if sync and not character and len(so_far.characters) > MOST_SYNCED:
                    raise BadParameter(
                        f"The file has over {MOST_SYNCED} speakers. Name one with --character."
                    )
                stored = so_far.added + so_far.edited + so_far.duplicates
                bar.update(task, total=so_far.events, completed=stored)

            done = import_file(
                client, story, file, show, character=character, user=user, hidden=hidden
            )
        if isinstance(done, Imported):
            _report(done, story, json)
        else:
            memory = counted(done.records, "record")
            result(done, json, f"Made {story}, up to position {done.position:,}, with {memory}.")
        if sync:
            speakers = done.characters if isinstance(done, Imported) else []
            _sync(client, story, [character] if character else speakers)


def _report(done: Imported, story: str, json: bool) -> None:
    for title in done.titles:
        note(f"Left out as a title: {title}")
    for what, count in done.left_out.items():
        note(f"Left out {count:,}: {what}.")
    for text in done.notes:
        note(text)
    lines = [f"Set the persona of {done.persona} in {story}."] if done.persona else []
    if done.events or done.pins:
        added = counted(done.added, "event" if done.events else "pin")
        edited = f", and edited {done.edited:,}" * bool(done.edited)
        lines.append(f"Added {added} to {story}{edited}; {done.duplicates:,} were there already.")
    result(done, json, "\n".join(lines))


def _sync(client: Client, story: str, names: list[str]) -> None:
    from storymark import output
    from storymark_schemas.errors import Unavailable
    from storymark_schemas.fields import fold

    if not names:
        note("The file names nobody to sync. Name someone with --character.")
        return
    for name in names:
        estimate = client.sync(story, name)
        cost = f"{counted(estimate.calls, 'model call')} and {estimate.input_tokens:,} input tokens"
        note(f"{name} has {counted(estimate.events, 'event')} to read: about {cost}.")
    folded = set(map(fold, names))
    with output.progress() as bar:
        task = bar.add_task("Reading", total=None)
        while True:
            status = client.status(story)
            views = [v for v in status.views if fold(v.character) in folded and not v.audience]
            total, covered = sum(v.events for v in views), sum(v.covered for v in views)
            bar.update(task, total=total, completed=covered)
            is_queued = any(view.waiting is not None for view in views)
            if status.degraded and (is_queued or covered < total):
                raise Unavailable(f"The file is imported, but not yet read. {status.degraded}")
            if not is_queued:
                break
            time.sleep(POLL_SECONDS)
    for view in views:
        why = " `storymark status` says what is left." * (view.covered < view.events)
        note(f"{view.character} has read {view.covered:,} of {counted(view.events, 'event')}.{why}")
