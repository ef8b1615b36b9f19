"""Finding the line for which a provider refuses a prompt, as a content filter does.

Left in, it would fail every later prompt that shows it, and freeze the bookmarks that need it.
"""

from collections.abc import Sequence

from storymark_backends.model import Gateway, Meter
from storymark_memory.text import line
from storymark_schemas.events import Event


async def refused_line(gateway: Gateway, meter: Meter, events: Sequence[Event]) -> Event | None:
    """None if no one line is to blame. Raises ModelUnavailable if every prompt is refused."""

    async def refuses(part: Sequence[Event]) -> bool:
        return await gateway.refuses("\n".join(map(line, part)), meter)

    await gateway.check(meter)
    if not events or not await refuses(events):
        return None
    while len(events) > 1:
        half = len(events) // 2
        events = events[:half] if await refuses(events[:half]) else events[half:]
    if not await refuses(events):
        return None
    await gateway.check(meter)  # Or it has begun to refuse everything meanwhile.
    return events[0]
