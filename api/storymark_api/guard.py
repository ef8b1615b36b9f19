"""What is refused before it reaches a route."""

from starlette.datastructures import Headers
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from storymark_api.problems import problem

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
MOST_BODY_BYTES = 32 * 2**20
MOST_EXPORT_BYTES = 8 * 2**30


class BodyLimit:
    """An export is taken in line by line, so it may be far larger than any other body."""

    def __init__(self, app: ASGIApp) -> None:
        self._usual = RequestBodyLimitMiddleware(app, MOST_BODY_BYTES)
        self._export = RequestBodyLimitMiddleware(app, MOST_EXPORT_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_export = scope.get("method") == "PUT" and scope["path"].split("/")[4:] == ["export"]
        await (self._export if is_export else self._usual)(scope, receive, send)


class LoopbackOnly:
    """A web page can reach loopback through the user's browser, and there is no key to stop it."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http":
            headers = Headers(scope=scope)
            host, origin = headers.get("host", ""), headers.get("origin")
            if host not in LOOPBACK and host.rpartition(":")[0] not in LOOPBACK:
                app = problem(403, "This API answers only as 127.0.0.1 or localhost.")
            elif origin and origin != f"http://{host}":
                app = problem(403, "This API does not answer the pages of other sites.")
        await app(scope, receive, send)
