"""The application, and the server that runs it."""

import asyncio
import gc
import math
import socket
from collections.abc import Awaitable, Callable
from functools import partial
from importlib.metadata import version
from typing import Any

import uvicorn
from fastapi import FastAPI

from storymark_api import page
from storymark_api.guard import BodyLimit, Door
from storymark_api.problems import MEDIA_TYPE, handle_errors
from storymark_api.routes import ROUTERS, inspector
from storymark_api.tracing import Tracing
from storymark_backends.backends import Backends, open_backends
from storymark_backends.loops import repeating
from storymark_backends.settings import Settings
from storymark_schemas.errors import Problem


def create_app(*, public: bool = False) -> FastAPI:
    """A `public` one needs a key even if Redis should lose them all."""
    problem = {"description": "A problem", "content": {MEDIA_TYPE: {}}, "model": Problem}
    app = FastAPI(
        title="Storymark",
        summary="Long-term memory for role-playing characters.",
        version=version("storymark"),
        responses={"default": problem},
        generate_unique_id_function=lambda route: route.name,
        redoc_url=None,
        redirect_slashes=False,  # Or retracting the id '..' could turn into deleting the story.
    )
    for router in (*ROUTERS, inspector.router, page.router):
        app.include_router(router)
    app.add_middleware(BodyLimit)
    app.add_middleware(Door, public=public)
    app.add_middleware(Tracing)
    handle_errors(app)
    app.openapi = partial(_with_keys, app.openapi)  # type: ignore[method-assign]
    return app


def run_api(
    settings: Settings,
    listener: socket.socket,
    prepare: Callable[[Backends], Awaitable[None]],
    *,
    public: bool,
) -> None:
    """Await `prepare`, then serve until SIGTERM or SIGINT."""
    app, drain = create_app(public=public), math.ceil(settings.drain_seconds)
    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=drain)

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            app.state.backends.stopping.set()
            await super().shutdown(sockets)

    # The backends open outside Uvicorn, which would turn a clear error into a traceback.
    async def serve() -> None:
        async with open_backends(settings, "api") as app.state.backends:
            gc.freeze()  # Start-up's objects would otherwise be scanned in the middle of recalls.
            await prepare(app.state.backends)
            async with repeating(app.state.backends.index.follower.keep_up):
                await Server(config).serve([listener])

    with asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
        runner.run(serve())


def _with_keys(describe: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    description = describe()
    description["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    description["security"] = [{"key": []}, {}]
    return description
