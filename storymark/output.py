"""What commands print: results to standard output, notes and progress to standard error."""

import re
import sys

from pydantic_core import to_json
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Without the codes by which a player's line could take over the terminal."""
    return _CONTROL.sub("\ufffd", text)


def result(value: object, as_json: bool, text: str) -> None:
    if as_json:
        print(to_json(value, indent=2).decode())
    elif text:
        print(printable(text))


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def progress() -> Progress:
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
