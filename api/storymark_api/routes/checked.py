"""The checks that every route makes before it reads a body: the key's scope, and stray input."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel

from storymark_schemas.errors import Forbidden, InvalidInput
from storymark_schemas.keys import Key, Right

RIGHT = "x-right"


def needs(right: Right | None) -> dict[str, Any]:
    """For a route's `openapi_extra`. A route that does not say needs `admin`."""
    return {RIGHT: right} if right else {RIGHT: None, "security": []}


def key_of(request: Request) -> Key | None:
    """None where no key has been made, and everything is allowed."""
    key: Key | None = request.scope["key"]
    return key


def check_reach(key: Key | None, story: str) -> None:
    if key and not key.reaches(story):
        raise Forbidden(f"This key is only for stories whose names start with {key.prefix!r}.")


class CheckedRoute(APIRoute):
    """Not FastAPI dependencies, which would add a tenth to the time of a recall."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, extra = super().get_route_handler(), self.openapi_extra or {}
        right: Right | None = extra.get(RIGHT, "admin")
        takes_body = bool(self.body_field) or "requestBody" in extra
        parameters: set[str] = set()
        for field in self.dependant.query_params:
            kind = field.field_info.annotation
            is_model = isinstance(kind, type) and issubclass(kind, BaseModel)
            parameters.update(kind.model_fields if kind and is_model else [field.name])

        async def checked(request: Request) -> Response:
            if right and (key := key_of(request)):
                if not key.may(right):
                    raise Forbidden(f"This call needs a key with the right `{right}`.")
                # A call on no one story is on all of them, but for the list, which is
                # filtered, and the proxy, which keeps to the key's prefix.
                if "story" in request.path_params or right not in ("recall", "chat"):
                    check_reach(key, request.path_params.get("story", ""))
            # Ignored, a misspelt `audience` would show too much, and a stray `erase` erase nothing.
            if right and request.scope["query_string"]:
                for name in request.query_params.keys() - parameters:
                    takes = ", ".join(sorted(parameters)) or "none"
                    raise InvalidInput(f"{name[:50]}: unknown parameter; this call takes {takes}.")
            if not takes_body and request.headers.get("content-length", "0") != "0":
                raise InvalidInput("This call takes no body. Put its parameters in the URL.")
            return await handle(request)

        return checked
