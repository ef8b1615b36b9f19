"""What is refused before it reaches a route."""

from starlette.datastructures import Headers
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from storymark_api import page
from storymark_api.problems import TOO_LARGE, problem, problem_of
from storymark_schemas.errors import Forbidden, StorymarkError, Unauthorized

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
OPEN_PATHS = {"/healthz", "/docs", "/openapi.json", *page.FILES}
MOST_BODY_BYTES = 8 * 2**20
MOST_EXPORT_BYTES = 8 * 2**30


class BodyLimit:
    """An export is taken in line by line, so it may be far larger than any other body."""

    def __init__(self, app: ASGIApp) -> None:
        self._usual = RequestBodyLimitMiddleware(app, MOST_BODY_BYTES)
        self._export = RequestBodyLimitMiddleware(app, MOST_EXPORT_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_export = scope.get("method") == "PUT" and scope["path"].split("/")[4:] == ["export"]
        app: ASGIApp = self._export if is_export else self._usual
        length = Headers(scope=scope).get("content-length", "") if "headers" in scope else ""
        if length.isdecimal() and int(length) > (
            MOST_EXPORT_BYTES if is_export else MOST_BODY_BYTES
        ):
            app = problem(413, TOO_LARGE)  # Starlette's own answer is plain text.
        await app(scope, receive, send)


class Door:
    """Lets a request in with its key; or, until a key is made, if it comes from this machine."""

    def __init__(self, app: ASGIApp, *, public: bool) -> None:
        self._app = app
        self._public = public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http":
            try:
                await self._admit(scope, Headers(scope=scope))
            except StorymarkError as error:
                app = problem_of(error)
        await app(scope, receive, send)

    async def _admit(self, scope: Scope, headers: Headers) -> None:
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        secret = secret.strip() if scheme.lower() == "bearer" else ""
        any_made, key = await scope["app"].state.backends.store.keys.find(secret)
        if not (any_made or self._public):
            _check_local(headers)
            scope["key"] = None
        elif key:
            scope["key"] = key
        elif scope["path"] not in OPEN_PATHS:
            raise Unauthorized(
                "This key is unknown, or has been revoked."
                if secret
                else "A key is needed: send `Authorization: Bearer KEY`, or set STORYMARK_KEY."
            )


def _check_local(headers: Headers) -> None:
    """A web page can reach loopback through the user's browser, and there is no key to stop it."""
    host, origin = headers.get("host", ""), headers.get("origin")
    if host not in LOOPBACK and host.rpartition(":")[0] not in LOOPBACK:
        raise Forbidden("Without a key, this API answers only as 127.0.0.1 or localhost.")
    if origin and origin != f"http://{host}":
        raise Forbidden("This API does not answer the pages of other sites.")
