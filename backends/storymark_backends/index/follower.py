"""The one catch-up routine, which is also the reindex: an index follows each family's feed."""

import asyncio
import secrets

from storymark_backends.index import embedder, points, words
from storymark_backends.index.adapter import Adapter, Point, Where
from storymark_backends.store.feed import Feed, Page
from storymark_backends.store.views import Opened

# These and each family's cursor are points in the index itself, so that they are lost with it.
WIPED = points.point_id("wiped")
EPOCH = points.point_id("epoch")


class Follower:
    def __init__(self, feed: Feed, adapter: Adapter, embedder: str) -> None:
        self._feed = feed
        self._adapter = adapter
        self._embedder = embedder
        self._epoch = ""
        self._cursors: dict[str, str] = {}
        self._reached: dict[str, tuple[str, int]] = {}
        self._running: dict[str, asyncio.Task[None]] = {}

    async def catch_up(self, opened: Opened, patience: float | None) -> bool:
        """As `follow`, but at no cost where this process last left the family at the same tip."""
        family = opened.view.family
        done = self._cursors.get(family, "") == opened.tip or await self.follow(family, patience)
        if done and family in self._cursors:
            self._reached[family] = opened.view.story, opened.position
        return done

    def is_within(self, opened: Opened, entries: int) -> bool:
        """Whether it is known to have all of a story but its last few entries."""
        story, position = self._reached.get(opened.view.family, ("", 0))
        return story == opened.view.story and 0 <= opened.position - position <= entries

    async def follow(self, family: str, patience: float | None = None) -> bool:
        """Index all of a family. False if that outlasts `patience` seconds; it carries on."""
        # One that is running already may have had its last look just before this call.
        for _ in range(2 if family in self._running else 1):
            task = self._running.get(family)
            if task is None or task.done():
                task = self._running[family] = asyncio.create_task(self._follow(family))
            await asyncio.wait([task], timeout=patience)
            if not task.done():
                return False
            task.result()
        return True

    async def keep_up(self) -> None:
        """Notice a lost index. Drop what is wiped, whether or not its story is searched again."""
        in_use = await self._feed.embedder_in_use()
        await self._adapter.mend(replace=in_use == self._embedder)
        await self._read_epoch()
        reached = (await self._adapter.payload(WIPED) or {}).get("time", 0)
        while (wiped := await self._feed.wiped(reached))[0]:
            families, reached = wiped
            for family in families:
                if family in self._running or await self._adapter.payload(_cursor_id(family)):
                    await self.follow(family)
            await self._adapter.upsert([Point(WIPED, {"time": reached})])

    async def close(self) -> None:
        for task in self._running.values():
            task.cancel()
        await asyncio.gather(*self._running.values(), return_exceptions=True)

    async def _read_epoch(self) -> str:
        """A name for this life of the index. A cursor written in another one means nothing."""
        if not (marker := await self._adapter.payload(EPOCH)):
            await self._adapter.upsert([Point(EPOCH, marker := {"epoch": secrets.token_hex(8)})])
        if marker["epoch"] != self._epoch:
            self._epoch, self._cursors, self._reached = marker["epoch"], {}, {}
        return self._epoch

    async def _follow(self, family: str) -> None:
        epoch = await self._read_epoch()
        marker = await self._adapter.payload(_cursor_id(family)) or {}
        cursor = marker["cursor"] if marker.get("epoch") == epoch else ""
        # Until a page is empty: another process may be writing to the same server, and whichever
        # of them writes a stale point then also reads the entry that corrects it.
        while (page := await self._feed.after(family, cursor)) is None or page.cursor != cursor:
            if page is None:
                await self._adapter.delete(Where(family))
                cursor = ""
            else:
                await self._take_in(family, page, epoch)
                cursor = page.cursor
        if marker and not cursor:  # The family is gone, and may have left points behind.
            await self._adapter.delete(Where(family))
        if cursor and epoch == self._epoch:
            self._cursors[family] = cursor
        else:
            self._cursors.pop(family, None)
            self._reached.pop(family, None)
        del self._running[family]

    async def _take_in(self, family: str, page: Page, epoch: str) -> None:
        items = points.items(family, page)
        for story, kept in page.cuts:
            await self._adapter.delete(Where(family, beyond=(story, kept)))
        if erased := [item.id for item in items if item.text is None]:
            await self._adapter.delete_points(erased)
        cached = await self._feed.vectors(self._embedder, [item.name for item in items])
        new = [Point(_cursor_id(family), {"family": family, "cursor": page.cursor, "epoch": epoch})]
        for item in items:
            if item.text and item.payload:
                vector = item.vector_in(cached)
                payload = {**item.payload, "embedded": bool(vector)}
                meaning = embedder.unpack(vector) if vector else None
                new.append(Point(item.id, payload, words.of_document(item.text), meaning))
        await self._adapter.upsert(new[::-1])


def _cursor_id(family: str) -> str:
    return points.point_id(family, "cursor")
