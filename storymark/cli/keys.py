"""Commands on keys. They go to Redis and not to the API, so that the first key needs no other."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option, Typer

from storymark.cli.common import Json, note, result

if TYPE_CHECKING:
    from storymark_backends.store import Store
    from storymark_schemas.keys import Key


app = Typer(help="Make, list and revoke keys to the API.", no_args_is_help=True)


@app.command()
def create(
    name: Annotated[str, Argument(help="Who or what it is for.")],
    right: Annotated[list[str], Option(help="append, recall, chat, admin or metrics; may repeat.")],
    prefix: Annotated[str, Option(help="Only for stories whose names start so.")] = "",
    json: Json = False,
) -> None:
    """Make a key, and print it this once. From the first key on, every call needs one."""
    from typing import get_args

    from storymark_schemas.keys import Right

    rights = [known for known in get_args(Right) if known in right]
    if set(right) - set(rights):
        raise BadParameter("Each is append, recall, chat, admin or metrics.", param_hint="--right")
    if prefix.isspace() or set(prefix) & set("/*"):
        raise BadParameter("Give the start of a name, with no '/' or '*'.", param_hint="--prefix")
    secret, key = _on_store(lambda store: store.keys.create(name, prefix, rights))
    result({"key": secret, **dict(key)}, json, secret)
    if not json:
        note(f"{_described(key)}\nIt is not shown again. Clients read it from STORYMARK_KEY.")


@app.command("list")
def list_(json: Json = False) -> None:
    """List the keys, without their secrets."""
    keys = _on_store(lambda store: store.keys.listed())
    result(keys, json, "\n".join(map(_described, keys)) or "There are no keys.")


@app.command()
def revoke(id: Annotated[str, Argument(help="As `list` shows it.")], json: Json = False) -> None:
    """Revoke a key. No API takes it once this returns."""
    key = _on_store(lambda store: store.keys.revoke(id))
    result(key, json, _described(key))


def _described(key: Key) -> str:
    stories = f"stories that start with {key.prefix!r}" if key.prefix else "all stories"
    return f"{key.id}  {key.name}: {', '.join(key.rights)} on {stories}{' (revoked)' * key.revoked}"


def _on_store[T](action: Callable[[Store], Awaitable[T]]) -> T:
    from storymark.launcher import services
    from storymark_backends.settings import Settings

    with services.with_redis(Settings.load()) as settings:
        return services.on_store(settings, action)
