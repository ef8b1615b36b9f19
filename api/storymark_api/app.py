"""The application, and the server that runs it."""

import asyncio
import gc
import socket
from collections.abc import Awaitable, Callable
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI

from storymark_api.guard import BodyLimit, LoopbackOnly
from storymark_api.problems import MEDIA_TYPE, handle_errors
from storymark_api.routes import ROUTERS
from storymark_backends.backends import Backends, open_backends
from storymark_backends.loops import repeating
from storymark_backends.settings import Settings
from storymark_schemas.errors import Problem


def create_app() -> FastAPI:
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
    for router in ROUTERS:
        app.include_router(router)
    app.add_middleware(BodyLimit)
    app.add_middleware(LoopbackOnly)
    handle_errors(app)
    return app


def run_api(
    settings: Settings, listener: socket.socket, prepare: Callable[[Backends], Awaitable[None]]
) -> None:
    """Await `prepare`, then serve until SIGTERM or SIGINT."""
    app = create_app()
    config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=2)

    # The backends open outside Uvicorn, which would turn a clear error into a traceback.
    async def serve() -> None:
        async with open_backends(settings, "api") as app.state.backends:
            gc.freeze()  # Start-up's objects would otherwise be scanned in the middle of recalls.
            await prepare(app.state.backends)
            async with repeating(app.state.backends.index.follower.follow_wipes):
                await uvicorn.Server(config).serve([listener])

    with asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
        runner.run(serve())
