"""Our own format: on each line, one event as the API takes it."""

from collections.abc import Iterable, Iterator

from storymark_producers.files.reading import Line
from storymark_schemas.errors import InvalidInput
from storymark_schemas.events import NewEvent

_ALL = tuple(NewEvent.model_fields)


def read(values: Iterable[tuple[int, object]]) -> Iterator[Line]:
    for number, fields in values:
        if not isinstance(fields, dict):
            raise InvalidInput(f'line {number} must be one event, such as {{"text": "..."}}.')
        yield Line(f"line {number}", fields, revises=() if fields.get("id") is None else _ALL)
