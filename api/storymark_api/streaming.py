"""A response that is worked on only for as long as its caller listens."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import NamedTuple

from fastapi import Response
from starlette.types import Receive, Scope, Send

EVENT_STREAM = "text/event-stream"
UNBUFFERED = {"cache-control": "no-cache", "x-accel-buffering": "no"}


class Head(NamedTuple):
    status: int
    headers: Mapping[str, str]


class Attended(Response):
    """Unlike Starlette's stream, it chooses its status late, and sees a hang-up before that too."""

    def __init__(self, parts: AsyncGenerator[Head | bytes]) -> None:
        super().__init__()
        self._parts = parts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def hang_up() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            sending.cancel()

        sending = asyncio.create_task(self._send(send))
        listening = asyncio.create_task(hang_up())
        try:
            await sending
        except asyncio.CancelledError:
            if not listening.done():
                raise
            scope["hung_up"] = True
        finally:
            listening.cancel()
        if not sending.cancelled():
            await send({"type": "http.response.body"})

    async def _send(self, send: Send) -> None:
        async with aclosing(self._parts) as parts:
            async for part in parts:
                if isinstance(part, Head):
                    headers = [(k.encode(), v.encode("latin-1")) for k, v in part.headers.items()]
                    await send(
                        {"type": "http.response.start", "status": part.status, "headers": headers}
                    )
                else:
                    await send({"type": "http.response.body", "body": part, "more_body": True})
