"""A recall that a first token waits for. All that can be put off until after it is."""

import asyncio
import re
from collections.abc import Container
from contextlib import suppress
from functools import partial

from storymark_backends.backends import Backends
from storymark_backends.index.words import terms
from storymark_memory.recall import INDEX_PATIENCE, by_search
from storymark_memory.search import Sought
from storymark_memory.text import SCENE
from storymark_schemas.errors import Unavailable
from storymark_schemas.recall import Recall

GIST_WORDS = 10
PUT_OFF = 0.05
"""Seconds, by when the prompt has left, and other work no longer holds it up."""

_later: set[asyncio.Task[None]] = set()


def sought(backends: Backends, line: str) -> Sought:
    """Each word takes time to embed, so of a long line only the last few that say something are."""
    last = re.findall(r"\w\w+", end := line[-30 * GIST_WORDS :])
    if len(last) > GIST_WORDS:
        end = " ".join([word for word in last if terms(word)][-GIST_WORDS:])
    return Sought(backends.index, line, end)


async def recall(
    backends: Backends, story: str, names: list[str], query: Sought, without: Container[int] = ()
) -> tuple[Recall, int]:
    """It has no `prompt` yet, and comes with the position before its scene."""
    views, follower = backends.store.views, backends.index.follower
    opened = await views.open(story, names)
    # What the index lacks of the latest entries is in the scene anyway.
    patience = None if follower.is_within(opened, SCENE) else INDEX_PATIENCE
    read = partial(views.recall, story, names, demand=True, as_of=None)
    remembered, found = await by_search(backends.index, opened, query, read, patience, without)

    async def afterwards() -> None:
        await asyncio.sleep(PUT_OFF)
        if remembered.wake:
            backends.waker.wake()
        with suppress(Unavailable):
            await follower.catch_up(opened, None)

    _later.add(task := asyncio.create_task(afterwards()))
    task.add_done_callback(_later.discard)
    return found, remembered.before_scene
