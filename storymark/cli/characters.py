"""Commands on a character and their memory."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from storymark.cli.common import (
    AsOf,
    Audience,
    Json,
    Limit,
    Url,
    connect,
    counted,
    note,
    one_line,
    result,
)

if TYPE_CHECKING:
    from storymark_schemas.characters import Estimate

app = Typer()


@app.command()
def persona(
    story: str,
    character: str,
    persona: Annotated[str | None, Argument(help="Who they are, in a few sentences.")] = None,
    alias: Annotated[list[str] | None, Option(help="Another name of theirs; may repeat.")] = None,
    group: Annotated[
        list[str] | None, Option(help="A faction or party of theirs; may repeat. '' is none.")
    ] = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Set a character's persona, aliases and groups. What is left out stays."""
    groups = group and [name for name in group if name]
    with connect(url) as client:
        position = client.set_persona(story, character, persona, aliases=alias, groups=groups)
    result({"position": position}, json, f"{character} is set in {story}.")


@app.command()
def recall(
    story: str,
    character: str,
    query: Annotated[str | None, Argument(help="What is being asked or talked about.")] = None,
    audience: Audience = None,
    max_tokens: Annotated[int, Option(help="The most that the text may take.")] = 1500,
    wait: Annotated[float, Option(help="Seconds to wait for memory to catch up.")] = 0,
    as_of: AsOf = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Print what a character remembers, as it would go into their prompt."""
    with connect(url) as client:
        reply = client.recall(
            story,
            character,
            query,
            audience=audience,
            max_tokens=max_tokens,
            wait=wait,
            as_of=as_of,
        )
    result(reply, json, reply.prompt)
    if json:
        return
    if not reply.position and as_of is None:
        note(f"There is nothing in a story named {story} yet.")
    elif not (reply.recent or reply.prompt):
        note(f"{character} has witnessed nothing in {story}.")
    elif reply.degraded:
        note(reply.degraded)
    elif reply.pending:
        note("More is being remembered. Ask again, or add --wait SECONDS.")


@app.command()
def memory(
    story: str,
    character: str,
    audience: Audience = None,
    after: Annotated[str | None, Option(help="Where the page before ended.")] = None,
    limit: Limit = 100,
    as_of: AsOf = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """List all that a character remembers, each with its id."""
    with connect(url) as client:
        page = client.memory(
            story, character, audience=audience, after=after, limit=limit, as_of=as_of
        )
    rows = [
        *((b, f"{b.question} {b.answer or '(not known)'}") for b in page.bookmarks),
        *((found, found.text) for found in page.insights),
        *((found, found.text) for found in page.facts),
    ]
    lines = (f"{m.id:<30} {one_line(text)}{'  (pinned)' * m.pinned}" for m, text in rows)
    result(page, json, "\n".join(lines))
    if page.next and not json:
        note(f"For more, add --after {page.next}")
    elif not (rows or after or json):
        note(f"{character} remembers nothing yet. A recall or a sync sets that going.")


@app.command()
def correct(
    story: str,
    character: str,
    wrong: Annotated[str, Argument(help="A fact's or insight's id, or a bookmark's question.")],
    text: Annotated[str, Argument(help="What is right.")],
    audience: Audience = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Replace a wrong fact, insight or answer."""
    is_id = wrong.startswith(("fact-", "insight-", "bookmark-", "pin-"))
    replaces, question = (wrong, None) if is_id else (None, wrong)
    with connect(url) as client:
        pin = client.correct(
            story, character, text, replaces=replaces, question=question, audience=audience
        )
    result(pin, json, f"Corrected. To undo it, unpin {pin.id}.")


@app.command()
def forget(
    story: str,
    character: str,
    id: Annotated[str, Argument(help="As `memory` lists it.")],
    audience: Audience = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Forget a memory, so that it does not come back reworded from the same lines."""
    with connect(url) as client:
        pin = client.forget(story, character, id, audience=audience)
    result(pin, json, f"Forgotten. To undo it, unpin {pin.id}.")


@app.command()
def sync(
    story: str, character: str, audience: Audience = None, url: Url = None, json: Json = False
) -> None:
    """Queue all that a character has witnessed but not yet read for facts and insights."""
    with connect(url) as client:
        _queued(client.sync(story, character, audience=audience), json)


@app.command()
def rebuild(
    story: str,
    character: str,
    everything: Annotated[bool, Option("--everything", help="Facts and bookmarks too.")] = False,
    audience: Audience = None,
    url: Url = None,
    json: Json = False,
) -> None:
    """Make a character's insights anew, as after a change of persona. Pins stay."""
    with connect(url) as client:
        _queued(client.rebuild(story, character, audience=audience, everything=everything), json)


def _queued(estimate: Estimate, json: bool) -> None:
    cost = f"{counted(estimate.calls, 'model call')} and {estimate.input_tokens:,} input tokens"
    result(estimate, json, f"Queued: about {cost}.")
