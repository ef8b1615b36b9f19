"""Reports on stories, and on the deployment."""

from collections.abc import Callable
from itertools import islice
from typing import Any

from storymark_backends.store.connection import ROOT, Connection
from storymark_backends.store.log import no_such_story
from storymark_backends.store.views import SetAside
from storymark_schemas.fields import fold
from storymark_schemas.status import Health, StepSetAside, StoryStatus, StorySummary


class Reports:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def stories(
        self, wanted: Callable[[str], bool] = lambda _: True, limit: int | None = None
    ) -> list[StorySummary]:
        """The first of those whose folded names are `wanted`."""
        redis = self._connection.redis
        pipeline = redis.pipeline(transaction=False)
        with self._connection.translated():
            ids = {name: id async for name, id in redis.hscan_iter(ROOT + "stories", count=1000)}
            for name in islice((name for name in sorted(ids) if wanted(name.decode())), limit):
                pipeline.hmget(f"{ROOT}story:{ids[name].decode()}", ["name", "head"])
            rows = await pipeline.execute()
        return [StorySummary(name=name, position=head) for name, head in rows if name]

    async def status(self, story: str) -> StoryStatus:
        reply = await self._connection.run("status", story=fold(story))
        if reply is None:
            raise no_such_story(story)
        views = [
            await self._connection.run("status", story=fold(story), key=key)
            for key in reply.pop("views")
        ]
        for view in filter(None, views):
            view["set_aside"] = [_reported(SetAside(**entry)) for entry in view["set_aside"]]
        return StoryStatus(**reply, views=filter(None, views))

    async def health(self) -> Health:
        return Health(**await self._connection.run("health"))

    async def totals(self) -> dict[str, float]:
        """What all workers have counted, and how much memory Redis uses and may use."""
        redis = self._connection.redis
        with self._connection.translated():
            counted: Any = await redis.hgetall(ROOT + "totals")
            memory = await redis.info("memory")
        totals = {name.decode(): float(value) for name, value in counted.items()}
        return totals | {name: memory.get(name, 0) for name in ("used_memory", "maxmemory")}


def _reported(entry: SetAside) -> StepSetAside:
    positions = entry.unread and entry.unread[1:]
    return StepSetAside(step=entry.step.split()[0], cause=entry.cause, positions=positions)
