"""The backends that the API and the workers both need, opened and closed together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from storymark_backends.index import Index
from storymark_backends.settings import Settings
from storymark_backends.store import Store
from storymark_backends.wake import Waker
from storymark_schemas.errors import Unavailable

if TYPE_CHECKING:
    from storymark_backends.model.chat import ChatModel


@dataclass(frozen=True)
class Backends:
    settings: Settings
    store: Store
    index: Index
    waker: Waker
    chat_model: ChatModel | None
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when the API has been told to stop, which ends every `wait`."""

    @property
    def chat(self) -> ChatModel:
        if not self.chat_model:
            raise Unavailable(
                "No chat model is set. Start the server with STORYMARK_MODEL=local, or name a "
                "model in that or in STORYMARK_CHAT_MODEL."
            )
        return self.chat_model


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
        chat_model = None
        if name := settings.chat_model or settings.model:
            from storymark_backends.model.chat import ChatModel  # `openai` is slow to import.

            chat_model = ChatModel(settings, name, store)
            stack.push_async_callback(chat_model.aclose)
        yield Backends(settings, store, index, waker, chat_model)
