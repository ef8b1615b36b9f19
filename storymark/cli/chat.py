"""Talking to a character in the terminal."""

import sys
from typing import Annotated

from typer import Option, Typer

from storymark.cli.common import Url, connect, note

app = Typer()


@app.command()
def chat(
    story: str,
    character: str,
    name: Annotated[str, Option("--as", help="Who you are in the story.")] = "Player",
    private: Annotated[
        bool, Option(help="Nobody else hears, and they tell only what you witnessed too.")
    ] = False,
    url: Url = None,
) -> None:
    """Talk to a character. Each line and each answer joins the story."""
    from storymark import StorymarkError, output

    at_terminal, audience = sys.stdin.isatty(), name if private else None
    with connect(url) as client:
        client.health()
        if at_terminal:
            import readline  # noqa: F401 - it gives `input` line editing and a history

            note(f"You are {name}, talking to {character} in {story}. Ctrl-D ends it.")
        while (line := _read(f"{name}: " if at_terminal else "")) is not None:
            if not line.strip():
                continue
            label = f"{character}: "
            try:
                for words in client.stream_reply(
                    story, character, line, actor=name, audience=audience
                ):
                    print(output.printable(label + words), end="", flush=True)
                    label = ""
                print()
            except KeyboardInterrupt:
                note("\nStopped. That answer is not kept.")
            except StorymarkError as error:
                if not at_terminal:
                    raise
                note(f"\nError: {error}")


def _read(prompt: str) -> str | None:
    try:
        return input(prompt)
    except EOFError, KeyboardInterrupt:
        print(end="\n" * bool(prompt))
        return None
