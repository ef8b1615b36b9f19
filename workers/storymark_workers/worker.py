"""What a worker does on its event loop: run jobs under leases, sweep, move the inbox, wipe."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio
import structlog

from storymark_backends.backends import Backends, open_backends
from storymark_backends.loops import repeating, warn
from storymark_backends.model import NO_MODEL, Gateway
from storymark_backends.settings import Settings
from storymark_backends.store.work import Job, JobKind
from storymark_schemas.errors import LeaseLost, StorymarkError
from storymark_workers.embedding import embed
from storymark_workers.passes import run_pass
from storymark_workers.steps import StartOver

logger = structlog.get_logger()


class Worker:
    def __init__(self, backends: Backends, gateway: Gateway | None) -> None:
        self._backends = backends
        self._work = backends.store.work
        self._gateway = gateway
        # Embedding has a slot of its own, so that a model that hangs cannot hold it up.
        self.slots: dict[JobKind, int] = {
            "embed": 1,
            "pass": backends.settings.passes_at_once if gateway else 0,
        }
        self._running: set[anyio.CancelScope] = set()
        self._stopped = False

    async def drain(self) -> None:
        """Run due jobs until none is left that this worker has a free slot for."""
        try:
            while not self._stopped and await self._run_next():
                pass
        except StorymarkError as error:
            logger.warning("cannot claim work", cause=str(error))

    async def stop(self) -> None:
        """Hand running jobs back. Each has committed all but its current step."""
        self._stopped = True
        for scope in self._running:
            scope.cancel()

    async def sweep(self) -> None:
        """Wake a thread for work whose message was lost, or whose worker died."""
        await self.announce()
        await self._wake_if_due()

    async def wipe(self) -> bool:
        """Wipe what is erased or deleted from Redis's memory, and then from its files."""
        stories = self._backends.store.stories
        if not (more := await stories.wipe()) and self._backends.settings.compact_redis:
            await stories.compact()
        return more

    async def announce(self) -> None:
        gateway = self._gateway
        await self._work.announce(
            gateway.degraded if gateway else NO_MODEL, has_model=bool(gateway)
        )

    async def _wake_if_due(self) -> None:
        for kind, free in self.slots.items():
            if free and await self._work.due(kind):
                self._backends.waker.wake()

    async def _run_next(self) -> bool:
        for kind in self.slots:
            if not self.slots[kind]:
                continue
            self.slots[kind] -= 1
            try:
                if job := await self._work.claim(kind, self._backends.settings.lease_seconds):
                    await self._hold(job)
                    return True
            finally:
                self.slots[kind] += 1
        return False

    async def _hold(self, job: Job) -> None:
        """Run a job, renewing its lease meanwhile."""
        # Cancel scopes, here and below: on Python 3.11 redis-py can swallow a task's one cancel.
        failed = False
        async with anyio.create_task_group() as group:
            self._running.add(scope := group.cancel_scope)
            group.start_soon(self._renew, job, scope)
            if not self._stopped:
                failed = not await self._run(job)
            scope.cancel()
        self._running.discard(scope)
        await self._work.release(job, failed=failed)

    async def _renew(self, job: Job, scope: anyio.CancelScope) -> None:
        lease = self._backends.settings.lease_seconds
        held = True
        with suppress(StorymarkError):
            while held:
                await asyncio.sleep(lease / 3)
                held = await self._work.renew(job, lease)
        scope.cancel()

    async def _run(self, job: Job) -> bool:
        """False if it failed, and should not be tried again at once."""
        structlog.contextvars.bind_contextvars(job=job.name, kind=job.kind)
        try:
            await self._wake_if_due()  # One message may stand for several jobs.
            if job.kind == "pass" and self._gateway:
                await run_pass(self._backends, self._gateway, job)
            else:
                await embed(self._backends, job)
        except (LeaseLost, StartOver):
            pass
        except Exception as error:
            warn("job put off", error)
            return False
        return True


@asynccontextmanager
async def open_worker(settings: Settings) -> AsyncIterator[Worker]:
    async with open_backends(settings, "worker") as backends:
        gateway = Gateway(settings, settings.model) if settings.model else None
        worker = Worker(backends, gateway)
        await worker.announce()
        async with repeating(
            worker.sweep,
            backends.store.inbox.move,
            worker.wipe,
            backends.index.follower.follow_wipes,
        ):
            yield worker
        if gateway:
            await gateway.close()
