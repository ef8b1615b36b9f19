"""What the commands share."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from storymark import Client

Url = Annotated[str | None, Option(help="The API's address, if not the default or STORYMARK_URL.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Audience = Annotated[list[str] | None, Option(help="Keep to what they witnessed too; may repeat.")]
AsOf = Annotated[int | None, Option(help="A position to look back to.")]
After = Annotated[int, Option(help="List what comes after this position.")]
Limit = Annotated[int, Option(help="The most to list.")]


def connect(url: str | None) -> Client:
    from storymark import Client

    return Client(url)


def result(value: object, as_json: bool, text: str) -> None:
    from storymark import output

    output.result(value, as_json, text)


def note(text: str) -> None:
    from storymark import output

    output.note(text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def one_line(text: str) -> str:
    return " ".join(text.split())
