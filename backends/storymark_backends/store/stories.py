"""Whole stories: forking, deleting, and wiping what is erased or deleted."""

from storymark_backends.store.connection import ROOT, Connection
from storymark_backends.store.inbox import Inbox
from storymark_backends.store.log import no_such_story
from storymark_backends.store.rows import story_ref
from storymark_backends.store.views import past_the_head
from storymark_schemas.errors import Conflict, InvalidInput, NotFound
from storymark_schemas.fields import fold
from storymark_schemas.stories import MOST_NESTED, Fork

UNCOMPACTED = ROOT + "uncompacted"


class Stories:
    def __init__(self, connection: Connection, inbox: Inbox) -> None:
        self._connection = connection
        self._run = connection.run
        self._inbox = inbox

    async def fork(self, story: str, fork: Fork) -> int:
        """Returns the position at which it forked."""
        at = {"id" if isinstance(fork.at, str) else "at": fork.at}
        reply = await self._run(
            "fork", story=fold(story), into=story_ref(fork.into), most_nested=MOST_NESTED, **at
        )
        match reply:
            case None:
                raise no_such_story(story)
            case {"taken": _}:
                raise name_in_use(fork.into)
            case {"unknown": _}:
                raise NotFound(f"at: {story} has no event with the id {fork.at!r}.")
            case {"head": head}:
                raise past_the_head("at", story, head)
            case {"deep": _}:
                raise InvalidInput(
                    f"{story} is {MOST_NESTED:,} forks deep, the limit. "
                    "Export it and import it, which gives a story with no ancestors."
                )
        return int(reply["position"])

    async def delete(self, story: str) -> None:
        if not await self._run("delete", story=fold(story)):
            raise no_such_story(story)
        await self._inbox.drop_dead_letters(story, lambda _: True)

    async def wipe(self) -> bool:
        """Finish the wiping of one story. False if none is due."""
        return bool(await self._run("wipe"))

    async def compact(self) -> None:
        """Rewrite the append-only file if it may hold wiped text, and no rewrite is too recent."""
        redis = self._connection.redis
        with self._connection.translated():
            if not await redis.exists(UNCOMPACTED):
                return
            state = await redis.info("persistence")
            # A large file is rewritten less often, so that this takes a tenth of the time at most.
            pause = max(1, 10 * state["aof_last_rewrite_time_sec"])
            if state["aof_rewrite_in_progress"] or not await redis.set(
                UNCOMPACTED + ":pause", 1, ex=pause, nx=True
            ):
                return
            pipeline = redis.pipeline()
            pipeline.delete(UNCOMPACTED)
            pipeline.bgrewriteaof()
            await pipeline.execute()


def name_in_use(name: str) -> Conflict:
    return Conflict(f"There is already a story named {name!r}. Delete it, or choose another name.")
