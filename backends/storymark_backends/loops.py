"""Background work that runs for as long as its process does."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import anyio
import structlog

from storymark_schemas.errors import StorymarkError

PAUSE = 1.0

Turn = Callable[[], Awaitable[object]]

logger = structlog.get_logger()


@asynccontextmanager
async def repeating(*turns: Turn) -> AsyncIterator[None]:
    """Each turn runs again at once if it returns something true, and else after a pause."""
    # Not a task group, which would wrap the SystemExit that ends the process.
    scopes = [anyio.CancelScope() for _ in turns]
    tasks = asyncio.gather(*map(_forever, turns, scopes, strict=True))
    try:
        yield
    finally:
        for scope in scopes:
            scope.cancel()
        await tasks


def warn(event: str, error: Exception) -> None:
    if isinstance(error, StorymarkError):
        logger.warning(event, cause=str(error))
    else:
        logger.error(event, exc_info=error)


async def _forever(turn: Turn, scope: anyio.CancelScope) -> None:
    with scope:
        while True:
            try:
                if await turn():
                    continue
            except Exception as error:
                warn(f"{turn.__name__} failed", error)
            await asyncio.sleep(PAUSE)
