"""Our own format: on each line, one event as the API takes it."""

from collections.abc import Iterable, Iterator

import orjson

from storymark_schemas.errors import InvalidInput


def read(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, object]]:
    for number, line in lines:
        if not line.strip():
            continue
        try:
            fields = orjson.loads(line)
        except orjson.JSONDecodeError as error:
            raise InvalidInput(
                f"line {number} is not valid JSON: {error.msg} at column {error.colno}. "
                "Each line must hold one whole event."
            ) from None
        if not isinstance(fields, dict):
            raise InvalidInput(f'line {number} must be one event, such as {{"text": "..."}}.')
        yield number, fields
