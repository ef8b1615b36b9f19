"""The backends that the API and the workers both need, opened and closed together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

from storymark_backends.index import Index
from storymark_backends.settings import Settings
from storymark_backends.store import Store
from storymark_backends.wake import Waker


@dataclass(frozen=True)
class Backends:
    settings: Settings
    store: Store
    index: Index
    waker: Waker
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when the API has been told to stop, which ends every `wait`."""


@asynccontextmanager
async def open_backends(settings: Settings, role: str) -> AsyncIterator[Backends]:
    assert settings.redis_url
    async with AsyncExitStack() as stack:
        store = Store(settings)
        stack.push_async_callback(store.connection.close)
        await store.connection.check()
        index = await Index.open(settings, store, role)
        stack.push_async_callback(index.close)
        waker = Waker(settings.redis_url)
        stack.callback(waker.close)
        yield Backends(settings, store, index, waker)
