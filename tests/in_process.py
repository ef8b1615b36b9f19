"""A deployment in this process, with the real worker but no Celery: it starts in a moment."""

import asyncio
from contextlib import contextmanager
from functools import partial

import httpx
from anyio.from_thread import start_blocking_portal

from storymark import AsyncClient
from storymark_api.app import create_app
from storymark_workers.worker import open_worker
from tests.support import Story


def client_of(backends):
    app = create_app()
    app.state.backends = backends
    client = AsyncClient()
    client._http = httpx.AsyncClient(
        transport=httpx.ASGITransport(app), base_url="http://localhost"
    )
    return client


class Blocking:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def __getattr__(self, method):
        return lambda *a, **k: self._portal.call(partial(getattr(self._client, method), *a, **k))


@contextmanager
def in_process(settings):
    """Yields the story `inn`."""

    async def work(worker):
        while not worker._stopped:
            await worker.drain()
            await asyncio.sleep(0.01)

    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(open_worker(settings)) as worker,
    ):
        threads = [portal.start_task_soon(work, worker) for _ in range(sum(worker.slots.values()))]
        try:
            yield Story(Blocking(portal, client_of(worker._backends)), "inn")
        finally:
            portal.call(worker.stop)
            for thread in threads:
                thread.result()
