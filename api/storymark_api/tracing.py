"""Each request gets an id, is timed, and is logged if it fails."""

import re
import secrets
import time

import structlog
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from storymark_api.metrics import REQUEST_SECONDS
from storymark_backends.logs import request_id

HEADER = b"x-request-id"
HUNG_UP = 499  # As nginx has it.
_ID = re.compile(rb"[\w-]{1,64}")

logger = structlog.get_logger()


class Tracing:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = dict(scope["headers"]).get(HEADER, b"")
        id = given.decode() if _ID.fullmatch(given) else secrets.token_hex(8)
        started, status = time.perf_counter(), 500
        request_id.set(id)

        async def sending(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (HEADER, id.encode())]
            await send(message)

        try:
            await self._app(scope, receive, sending)
        finally:
            status = HUNG_UP if scope.get("hung_up") else status
            # Its route and not its path, which holds names.
            route = getattr(scope.get("route"), "name", "none")
            REQUEST_SECONDS.labels(route, status).observe(time.perf_counter() - started)
            if status >= 400 and status != HUNG_UP:
                key = getattr(scope.get("key"), "id", None)
                logger.info("request refused", request=id, route=route, status=status, key=key)
