"""The one catch-up routine, which is also the reindex: an index follows each family's feed."""

import asyncio

from storymark_backends.index import embedder, points, words
from storymark_backends.index.adapter import Adapter, Point, Where
from storymark_backends.store.feed import Feed, Page

WIPED = points.point_id("wiped")


class Follower:
    def __init__(self, feed: Feed, adapter: Adapter) -> None:
        self._feed = feed
        self._adapter = adapter
        self._cursors: dict[str, str] = {}
        self._running: dict[str, asyncio.Task[None]] = {}

    async def catch_up(self, family: str, tip: str | None, patience: float | None = None) -> bool:
        """Index a family up to `tip`. False if that outlasts `patience` seconds; it carries on."""
        if self._cursors.get(family, "") == tip:
            return True
        task = self._running.get(family)
        joined = task is not None and not task.done()
        if task is None or task.done():
            task = self._running[family] = asyncio.create_task(self._follow(family))
        await asyncio.wait([task], timeout=patience)
        if not task.done():
            return False
        task.result()
        # One that was already running may have had its last look just before `tip` was written.
        return not joined or await self.catch_up(family, tip, patience)

    async def follow_wipes(self) -> None:
        """Drop erased and deleted points now, whether or not anyone searches their story again."""
        reached = (await self._adapter.payload(WIPED) or {}).get("time", 0)
        while (wiped := await self._feed.wiped(reached))[0]:
            families, reached = wiped
            for family in families:
                if family in self._running or await self._cursor(family):
                    await self.catch_up(family, None)
            await self._adapter.upsert([Point(WIPED, {"time": reached})])

    async def close(self) -> None:
        for task in self._running.values():
            task.cancel()
        await asyncio.gather(*self._running.values(), return_exceptions=True)

    async def _cursor(self, family: str) -> str:
        # The cursor is a point in the index itself, so that a lost index loses it too.
        marker = await self._adapter.payload(points.point_id(family, "cursor"))
        return str(marker["cursor"]) if marker else ""

    async def _follow(self, family: str) -> None:
        cursor = await self._cursor(family)
        # Until a page is empty: another process may be writing to the same server, and whichever
        # of them writes a stale point then also reads the entry that corrects it.
        while (page := await self._feed.after(family, cursor)) is None or page.cursor != cursor:
            if page is None:
                await self._adapter.delete(Where(family))
                cursor = ""
            else:
                await self._take_in(family, page)
                cursor = page.cursor
        if cursor:
            self._cursors[family] = cursor
        else:
            self._cursors.pop(family, None)
        del self._running[family]

    async def _take_in(self, family: str, page: Page) -> None:
        items = points.items(family, page)
        for story, kept in page.cuts:
            await self._adapter.delete(Where(family, beyond=(story, kept)))
        if erased := [item.id for item in items if item.text is None]:
            await self._adapter.delete_points(erased)
        cached = await self._feed.vectors(embedder.NAME, [item.name for item in items])
        new = [Point(points.point_id(family, "cursor"), {"family": family, "cursor": page.cursor})]
        for item in items:
            if item.text and item.payload:
                vector = item.vector_in(cached)
                payload = {**item.payload, "embedded": bool(vector)}
                meaning = embedder.unpack(vector) if vector else None
                new.append(Point(item.id, payload, words.of_document(item.text), meaning))
        await self._adapter.upsert(new[::-1])
