"""Our own format: on each line, one event as the API takes it."""

from collections.abc import Iterable, Iterator

from storymark_producers.files.reading import Line
from storymark_schemas.errors import InvalidInput
from storymark_schemas.events import NewEvent

_ALL = tuple(NewEvent.model_fields)


def read(values: Iterable[tuple[str, object]]) -> Iterator[Line]:
    for where, fields in values:
        if not isinstance(fields, dict):
            raise InvalidInput(f'{where} must be one event, such as {{"text": "..."}}.')
        yield Line(where, fields, revises=() if fields.get("id") is None else _ALL)
