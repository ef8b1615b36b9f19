"""The command line. Each command imports what it needs, so that `--help` is quick."""

import sys
from io import TextIOWrapper

from typer import Typer

from storymark.cli import characters, chat, events, importing, keys, running, stories

app = Typer(
    help="Long-term memory for role-playing characters.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _title, _module in [
    ("Running", running),
    ("Stories", stories),
    ("Stories", importing),
    ("Events and pins", events),
    ("Characters", characters),
    ("Characters", chat),
]:
    for _command in _module.app.registered_commands:
        _command.rich_help_panel = _title
    app.add_typer(_module.app)
app.add_typer(keys.app, name="keys", rich_help_panel="Running")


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
