"""What a worker does on its event loop: run jobs under leases, sweep, move the inbox, wipe."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio
import structlog

from storymark_backends.backends import Backends, open_backends
from storymark_backends.loops import repeating, warn
from storymark_backends.model import Gateway
from storymark_backends.settings import Address, Settings
from storymark_backends.store.work import Job, JobKind
from storymark_schemas.errors import HandBack, ModelUnavailable, StorymarkError, Unavailable
from storymark_workers.embedding import embed
from storymark_workers.passes import run_pass

GIVE_WAY_SECONDS = 0.05

logger = structlog.get_logger()


class Worker:
    def __init__(self, backends: Backends, gateway: Gateway | None, local: Address | None) -> None:
        self._backends = backends
        self._work = backends.store.work
        self._gateway, self._local = gateway, local
        # Embedding has a slot of its own, so that a model that hangs cannot hold it up.
        self.slots: dict[JobKind, int] = {
            "embed": 1,
            "pass": backends.settings.passes_at_once if gateway else 0,
        }
        self.id = secrets.token_hex(8)
        self._embedder = backends.index.embedder.id
        self._running: dict[anyio.CancelScope, Job] = {}
        self._started = self._stopped = False

    async def start(self) -> None:
        """Celery is ready. A wake-up any sooner would have two threads load it at once."""
        self._started = True
        with suppress(Unavailable):
            await self._wake_if_due()

    async def drain(self) -> None:
        """Run due jobs until none is left that this worker has a free slot for."""
        try:
            while not self._stopped and await self._run_next():
                pass
        except StorymarkError as error:
            logger.warning("cannot claim work", cause=str(error))

    async def stop(self) -> None:
        """Let the calls in flight end and commit, for a while, and hand their jobs back."""
        self._stopped = True
        seconds = self._backends.settings.drain_seconds
        if self._running:
            logger.info("draining", jobs=len(self._running), seconds=seconds)
        for scope, job in self._running.items():
            job.draining = True
            scope.deadline = min(scope.deadline, anyio.current_time() + seconds)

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

    async def keep_up(self) -> None:
        try:
            await self._backends.index.follower.keep_up()
        except Unavailable as error:
            await self._backends.store.workers.index_failing(str(error), 15)
            raise

    async def announce(self, *, starting: bool = False) -> None:
        workers = self._backends.store.workers
        await workers.announce(self.id, self._embedder, self._local, starting=starting)

    async def give_way(self) -> bool:
        """Hand passes back while a reply needs the model. Hanging up is what stops their calls."""
        await asyncio.sleep(GIVE_WAY_SECONDS)
        passes = [scope for scope, job in self._running.items() if job.kind == "pass"]
        if passes and await self._backends.store.workers.replying():
            for scope in passes:
                scope.cancel()
        return True

    async def _wake_if_due(self) -> None:
        for kind, free in self.slots.items():
            if self._started and free and await self._work.due(kind):
                self._backends.waker.wake()

    async def _run_next(self) -> bool:
        for kind in self.slots:
            if not self.slots[kind]:
                continue
            self.slots[kind] -= 1
            try:
                if job := await self._work.claim(kind, self._embedder):
                    await self._hold(job)
                    return True
            finally:
                self.slots[kind] += 1
        return False

    async def _hold(self, job: Job) -> None:
        """Run a job, renewing its lease meanwhile."""
        fault: Exception | None = None
        async with anyio.create_task_group() as group:
            self._running[scope := group.cancel_scope] = job
            group.start_soon(self._renew, job, scope)
            if not self._stopped:
                fault = await self._run(job)
            scope.cancel()
        del self._running[scope]
        ours = fault is not None and not isinstance(fault, Unavailable)
        await self._work.release(job, put_off=fault is not None, at_fault=ours)

    async def _renew(self, job: Job, scope: anyio.CancelScope) -> None:
        held = True
        while held:
            await asyncio.sleep(self._backends.settings.lease_seconds / 3)
            with suppress(Unavailable):  # Redis may be back before the call ends.
                held = await self._work.renew(job)
        scope.cancel()

    async def _run(self, job: Job) -> Exception | None:
        """Returns what stopped it, if it should not be tried again at once."""
        ids = {"job": job.name, "kind": job.kind, "request": job.request or None}
        with structlog.contextvars.bound_contextvars(**ids):
            try:
                await self._wake_if_due()  # One message may stand for several jobs.
                if job.kind == "pass" and self._gateway:
                    await self._run_pass(job, self._gateway)
                else:
                    await embed(self._backends, job)
            except HandBack:
                pass
            except Exception as error:
                warn("job put off", error)
                return error
        return None

    async def _run_pass(self, job: Job, gateway: Gateway) -> None:
        try:
            await run_pass(self._backends, gateway, job)
        except ModelUnavailable as error:
            warn("calls paused", error)
            await self._backends.store.workers.failing("unavailable", str(error), error.retry_after)


@asynccontextmanager
async def open_worker(settings: Settings, local: Address | None = None) -> AsyncIterator[Worker]:
    """`local` is where the local model is, if this worker serves it."""
    async with open_backends(settings, "worker") as backends:
        gateway = Gateway(settings, settings.model, local) if settings.model else None
        worker = Worker(backends, gateway, local)
        await worker.announce(starting=True)
        logger.info("worker ready", worker=worker.id, model=settings.model)
        try:
            async with repeating(
                worker.sweep,
                backends.store.inbox.move,
                worker.wipe,
                worker.keep_up,
                *[worker.give_way] * settings.replies_first,
            ):
                yield worker
        finally:
            with suppress(Unavailable):
                await backends.store.workers.leave(worker.id)
            if gateway:
                await gateway.aclose()
