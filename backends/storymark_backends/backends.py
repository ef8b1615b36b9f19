"""The backends that the API and the workers both need, opened and closed together."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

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


@asynccontextmanager
async def open_backends(settings: Settings, role: str) -> AsyncIterator[Backends]:
    assert settings.redis_url, "the launcher provides a Redis where the user names none"
    async with AsyncExitStack() as stack:
        store = Store(settings.redis_url)
        stack.push_async_callback(store.connection.close)
        await store.connection.check()
        index = await Index.open(settings, store, role)
        stack.push_async_callback(index.close)
        waker = Waker(settings.redis_url)
        stack.callback(waker.close)
        yield Backends(settings, store, index, waker)
