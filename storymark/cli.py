"""The command line. Each command imports what it needs, so that `--help` is quick."""

import sys
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

app = Typer(
    help="Long-term memory for role-playing characters.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Port = Annotated[int, Option(min=0, max=65535, help="The port on 127.0.0.1; 0 picks a free one.")]
Url = Annotated[str | None, Option(help="The API's address, if not the default or STORYMARK_URL.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
PORT = 8470


@app.command()
def demo() -> None:
    """Tell a short story, and show what each character remembers of it."""
    from storymark.demo import run_demo

    run_demo()


@app.command()
def serve(port: Port = PORT) -> None:
    """Run the API and a worker, with an embedded Redis and index unless others are set."""
    _serve(port, with_worker=True)


@app.command()
def api(port: Port = PORT) -> None:
    """Run the API alone."""
    _serve(port, with_worker=False)


@app.command()
def worker() -> None:
    """Run a worker alone."""
    from storymark.launcher import services
    from storymark_backends.settings import Settings

    services.work(Settings.load())


@app.command("import")
def import_(
    file: Annotated[Path, Argument(help="JSONL events, or a script of `NAME: line` lines.")],
    story: Annotated[str, Option(help="The story to add them to.")],
    url: Url = None,
    json: Json = False,
) -> None:
    """Add a file's events to a story. Importing it again adds only what is new."""
    from storymark import Client, output
    from storymark_producers.importing import import_file

    with Client(url) as client, output.progress() as bar:
        task = bar.add_task("Importing", total=None)
        done = import_file(
            client,
            story,
            file,
            lambda so_far: bar.update(
                task, total=so_far.events, completed=so_far.added + so_far.duplicates
            ),
        )
    for title in done.titles:
        output.note(f"Left out as a title: {title}")
    output.result(
        done,
        json,
        f"Added {done.added:,} events to {story}; {done.duplicates:,} were there already.",
    )


@app.command()
def persona(
    story: str,
    character: str,
    persona: Annotated[str, Argument(help="Who they are, in a few sentences.")],
    alias: Annotated[list[str] | None, Option(help="Another name of theirs; may repeat.")] = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Give a character the persona that their insights come from."""
    from storymark import Client, output

    with Client(url) as client:
        position = client.set_persona(story, character, persona, aliases=alias)
    output.result({"position": position}, json, f"{character} has this persona in {story} now.")


@app.command()
def recall(
    story: str,
    character: str,
    query: Annotated[str | None, Argument(help="What is being asked or talked about.")] = None,
    audience: Annotated[
        list[str] | None, Option(help="Keep to what they witnessed too; may repeat.")
    ] = None,
    max_tokens: Annotated[int, Option(help="The most that the text may take.")] = 1500,
    wait: Annotated[float, Option(help="Seconds to wait for memory to catch up.")] = 0,
    url: Url = None,
    json: Json = False,
) -> None:
    """Print what a character remembers, as it would go into their prompt."""
    from storymark import Client, output

    with Client(url) as client:
        reply = client.recall(
            story, character, query, audience=audience, max_tokens=max_tokens, wait=wait
        )
    output.result(reply, json, reply.prompt)
    if json:
        return
    if not reply.position:
        output.note(f"There is no story named {story} yet.")
    elif not reply.recent:
        output.note(f"{character} has witnessed nothing in {story}.")
    elif reply.degraded:
        output.note(reply.degraded)
    elif reply.pending:
        output.note("More is being remembered. Ask again, or add --wait SECONDS.")


@app.command()
def doctor(url: Url = None, json: Json = False) -> None:
    """Check the settings, and each service that they name. This makes one small model call."""
    from storymark import output
    from storymark.doctor import examine

    findings = examine(url)
    lines = (f"{f.state:<5}{f.part:<10}{f.detail}" for f in findings)
    output.result(findings, json, "\n".join(lines))
    raise Exit(any(finding.state == "FAIL" for finding in findings))


def _serve(port: int, *, with_worker: bool) -> None:
    from storymark import output
    from storymark.launcher import services
    from storymark_backends.settings import Settings

    def ready(url: str, settings: Settings) -> None:
        print(f"Storymark is listening on {url} (reference: {url}/docs)", flush=True)
        if with_worker and not settings.model:
            output.note("No model is set: recall serves quotes and recent events only.")
            output.note("For more, start it with STORYMARK_MODEL=local, or name another model.")

    services.serve(Settings.load(), port, ready, with_worker=with_worker)


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Stories come in any script, whatever the locale.
    try:
        app()
    except Exception as error:
        from storymark import StorymarkError

        if not isinstance(error, StorymarkError):
            raise
        sys.exit(f"Error: {error}")
