"""Storymark: long-term memory for role-playing characters."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from storymark_producers.client import AsyncClient, Client
    from storymark_schemas.errors import (
        Conflict,
        Forbidden,
        InvalidInput,
        NotFound,
        StorymarkError,
        TooLarge,
        TooMany,
        Unauthorized,
        Unavailable,
    )

__all__ = [
    "AsyncClient",
    "Client",
    "Conflict",
    "Forbidden",
    "InvalidInput",
    "NotFound",
    "StorymarkError",
    "TooLarge",
    "TooMany",
    "Unauthorized",
    "Unavailable",
]


def __getattr__(name: str) -> object:
    # Late, so that `storymark --help` does not pay for HTTP and Pydantic.
    if name not in __all__:
        raise AttributeError(f"module 'storymark' has no attribute {name!r}")
    home = "storymark_producers.client" if name.endswith("Client") else "storymark_schemas.errors"
    return getattr(import_module(home), name)
