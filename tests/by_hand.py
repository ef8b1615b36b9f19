"""A deployment in this process, whose worker moves only when a test moves it."""

import asyncio
from contextlib import AsyncExitStack, suppress

from storymark_backends.backends import open_backends
from storymark_backends.model import Gateway
from storymark_schemas.errors import HandBack
from storymark_workers.embedding import embed
from storymark_workers.passes import run_pass
from tests.in_process import client_of


class HeldGateway(Gateway):
    """Each reply is in flight until the next step."""

    held = None

    async def ask(self, *arguments):
        reply = await super().ask(*arguments)
        self.released = asyncio.Event()
        self.held.set_result(None)
        await self.released.wait()
        return reply


class ByHand:
    def __init__(self, settings, runner):
        self.run, self._stack, self._pass = runner.run, AsyncExitStack(), None
        self.backends = self.run(self._stack.enter_async_context(open_backends(settings, "api")))
        self._embedder = self.backends.index.embedder.id
        self._gateway = HeldGateway(settings, settings.model)
        self._stack.push_async_callback(self._gateway.aclose)
        self._client = client_of(self.backends)

    def __getattr__(self, method):
        return lambda *a, **k: self.run(getattr(self._client, method)(*a, **k))

    def step(self):
        """Commit the reply in flight, and go on to the next. False if no pass is due."""
        return self.run(self._step())

    def embed(self):
        self.run(self.backends.store.workers.announce("by hand", self._embedder))
        if job := self.run(self.backends.store.work.claim("embed", self._embedder)):
            self.run(embed(self.backends, job))
        return bool(job)

    def wipe(self):
        return self.run(self.backends.store.stories.wipe())

    def drain(self):
        for _ in range(1000):
            if not self.step():
                return
        raise AssertionError("the passes never end")

    def close(self):
        self.run(self._stack.aclose())

    async def _step(self):
        self._gateway.held = held = asyncio.Future()
        if self._pass:
            self._gateway.released.set()
        elif job := await self.backends.store.work.claim("pass", self._embedder):
            self._pass = asyncio.create_task(self._run_pass(job))
        else:
            return False
        await asyncio.wait([held, self._pass], return_when=asyncio.FIRST_COMPLETED)
        if self._pass.done():
            done, self._pass = self._pass, None
            done.result()
        return True

    async def _run_pass(self, job):
        with suppress(HandBack):
            await run_pass(self.backends, self._gateway, job)
        await self.backends.store.work.release(job)
