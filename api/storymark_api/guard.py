"""What is refused before it reaches a route."""

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from storymark_api.problems import problem

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")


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
