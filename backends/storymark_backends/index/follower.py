"""The one catch-up routine, which is also the reindex: an index follows each story's feed."""

import asyncio

from storymark_backends.index import embedder, points, words
from storymark_backends.index.adapter import Adapter, Point
from storymark_backends.store.feed import Feed, Page
from storymark_schemas.fields import digest


class Follower:
    def __init__(self, feed: Feed, adapter: Adapter) -> None:
        self._feed = feed
        self._adapter = adapter
        self._cursors: dict[str, str] = {}
        self._running: dict[str, asyncio.Task[None]] = {}

    async def catch_up(self, story: str, tip: str, patience: float | None = None) -> bool:
        """Index a story up to `tip`. False if that outlasts `patience` seconds; it carries on."""
        if self._cursors.get(story, "") == tip:
            return True
        task = self._running.get(story)
        joined = task is not None and not task.done()
        if task is None or task.done():
            task = self._running[story] = asyncio.create_task(self._follow(story))
        await asyncio.wait([task], timeout=patience)
        if not task.done():
            return False
        task.result()
        # One that was already running may have had its last look just before `tip` was written.
        return not joined or await self.catch_up(story, tip, patience)

    async def close(self) -> None:
        for task in self._running.values():
            task.cancel()
        await asyncio.gather(*self._running.values(), return_exceptions=True)

    async def _follow(self, story: str) -> None:
        # The cursor is a point in the index itself, so that a lost index loses it too.
        marker = points.point_id(story, "cursor")
        cursor = (await self._adapter.payload(marker) or {}).get("cursor", "")
        # Until a page is empty: another process may be writing to the same server, and whichever
        # of them writes a stale point then also reads the entry that corrects it.
        while (page := await self._feed.after(story, cursor)) is None or page.cursor != cursor:
            if page is None:
                await self._adapter.delete(story)
                cursor = ""
                continue
            cursor = page.cursor
            mark = Point(marker, {"story": story, "cursor": cursor})
            await self._adapter.upsert([*await self._points(story, page), mark])
        self._cursors[story] = cursor
        del self._running[story]

    async def _points(self, story: str, page: Page) -> list[Point]:
        items = points.items(story, page)
        vectors = await self._feed.vectors(story, embedder.NAME, [digest(i.text) for i in items])
        return [
            Point(
                item.id,
                {**item.payload, "embedded": bool(v)},
                words.of_document(item.text),
                v and embedder.unpack(v),
            )
            for item, v in zip(items, vectors, strict=True)
        ]
