"""The index: Qdrant's copy of what Redis holds, searched by words and by meaning."""

from typing import Self

from storymark_backends.index.adapter import Adapter
from storymark_backends.index.embedded import EmbeddedAdapter
from storymark_backends.index.embedder import BuiltIn, Embedder
from storymark_backends.index.follower import Follower
from storymark_backends.settings import Settings
from storymark_backends.store import Store


class Index:
    def __init__(self, store: Store, adapter: Adapter, embedder: Embedder) -> None:
        self.adapter = adapter
        self.embedder = embedder
        self.follower = Follower(store.feed, adapter, embedder.id)

    @classmethod
    async def open(cls, settings: Settings, store: Store, role: str) -> Self:
        """A process prefers the shard that its `role` had last time, which is warm."""
        embedder: Embedder
        if settings.embedder:
            from storymark_backends.index.served import Served

            embedder = await Served.open(settings, settings.embedder, store.feed)
        else:
            embedder = BuiltIn(settings.cache_dir)
        if not settings.qdrant_url:
            folder = settings.data_dir / "index" / role
            return cls(store, EmbeddedAdapter(folder, embedder), embedder)
        from storymark_backends.index.server import ServerAdapter  # Seconds to import.

        return cls(store, await ServerAdapter.connect(settings, embedder), embedder)

    async def close(self) -> None:
        await self.follower.close()
        await self.adapter.close()
        await self.embedder.aclose()
