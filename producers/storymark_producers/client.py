"""The Python client. Errors are raised as `StorymarkError` and its subclasses."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine, Generator
from contextlib import aclosing, closing
from functools import update_wrapper
from inspect import Parameter, signature
from pathlib import Path
from typing import Any, Concatenate, Self

import httpx

from storymark_producers import calls, transport
from storymark_producers.transport import Call
from storymark_schemas.stories import Restored


def _blocking[**P, T](build: Callable[P, Call[T]]) -> Callable[Concatenate[Client, P], T]:
    def method(self: Client, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._send(build(*args, **kwargs))

    _describe(method, build)
    return method


def _awaitable[**P, T](
    build: Callable[P, Call[T]],
) -> Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]]:
    async def method(self: AsyncClient, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._send(build(*args, **kwargs))

    _describe(method, build)
    return method


def _describe(method: Any, build: Callable[..., Any]) -> None:
    """For `help()`."""
    built, self = signature(build), Parameter("self", Parameter.POSITIONAL_ONLY)
    update_wrapper(method, build)
    method.__signature__ = built.replace(
        parameters=[self, *built.parameters.values()],
        return_annotation=built.return_annotation.__args__[0],
    )


class Client:
    """`url` defaults to STORYMARK_URL, or else to where `serve` listens; `key` to STORYMARK_KEY."""

    def __init__(self, url: str | None = None, key: str | None = None) -> None:
        self._http = httpx.Client(**transport.options(url, key))

    append = _blocking(calls.append)
    events = _blocking(calls.events)
    edit = _blocking(calls.edit)
    retract = _blocking(calls.retract)
    erase = _blocking(calls.erase)
    erase_actor = _blocking(calls.erase_actor)
    recall = _blocking(calls.recall)
    reply = _blocking(calls.reply)
    memory = _blocking(calls.memory)
    pin = _blocking(calls.pin)
    pins = _blocking(calls.pins)
    unpin = _blocking(calls.unpin)
    correct = _blocking(calls.correct)
    forget = _blocking(calls.forget)
    set_persona = _blocking(calls.set_persona)
    declare = _blocking(calls.declare)
    sync = _blocking(calls.sync)
    rebuild = _blocking(calls.rebuild)
    fork = _blocking(calls.fork)
    delete = _blocking(calls.delete)
    status = _blocking(calls.status)
    retry = _blocking(calls.retry)
    stories = _blocking(calls.stories)
    health = _blocking(calls.health)

    def stream_reply(
        self, story: str, character: str, text: str | None = None, **options: Any
    ) -> Generator[str]:
        """`reply`, a few words at a time. If it is not read to its end, it may not be stored."""
        call, http = calls.reply(story, character, text, **options), self._http
        words = transport.Words(call, http)
        with (
            transport.reaching(http.base_url),
            closing(http.send(words.request, stream=True)) as response,
        ):
            if not response.is_success:
                response.read()
                call.read(response)
            for part in response.iter_bytes():
                yield from words.read(part)
        words.end()

    def export(self, story: str, path: str | Path) -> None:
        """Write a story's log and derived memory to a file."""
        call, http, path = calls.export(story), self._http, Path(path)
        with (
            transport.transferring(http.base_url, path),
            transport.saving_export(path) as file,
            http.stream(call.method, call.path, timeout=transport.TIMEOUT) as response,
        ):
            if not response.is_success:
                response.read()
                call.read(response)
            file.writelines(response.iter_bytes())

    def restore(self, story: str, path: str | Path) -> Restored:
        """Make a story from an exported file, under a name that none has."""
        call, http, path = calls.restore(story), self._http, Path(path)
        with transport.transferring(http.base_url, path):
            return call.read(http.send(call.request(http, transport.parts_of(path))))

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send[T](self, call: Call[T]) -> T:
        pauses = list(transport.RETRY_PAUSES)
        while True:
            try:
                return call.read(self._http.send(call.request(self._http)))
            except httpx.TransportError as error:
                if not (pauses and call.may_retry(error)):
                    raise transport.unreachable(self._http.base_url, error) from error
                time.sleep(pauses.pop(0))


class AsyncClient:
    """`Client`, for asyncio."""

    def __init__(self, url: str | None = None, key: str | None = None) -> None:
        self._http = httpx.AsyncClient(**transport.options(url, key))

    append = _awaitable(calls.append)
    events = _awaitable(calls.events)
    edit = _awaitable(calls.edit)
    retract = _awaitable(calls.retract)
    erase = _awaitable(calls.erase)
    erase_actor = _awaitable(calls.erase_actor)
    recall = _awaitable(calls.recall)
    reply = _awaitable(calls.reply)
    memory = _awaitable(calls.memory)
    pin = _awaitable(calls.pin)
    pins = _awaitable(calls.pins)
    unpin = _awaitable(calls.unpin)
    correct = _awaitable(calls.correct)
    forget = _awaitable(calls.forget)
    set_persona = _awaitable(calls.set_persona)
    declare = _awaitable(calls.declare)
    sync = _awaitable(calls.sync)
    rebuild = _awaitable(calls.rebuild)
    fork = _awaitable(calls.fork)
    delete = _awaitable(calls.delete)
    status = _awaitable(calls.status)
    retry = _awaitable(calls.retry)
    stories = _awaitable(calls.stories)
    health = _awaitable(calls.health)

    async def stream_reply(
        self, story: str, character: str, text: str | None = None, **options: Any
    ) -> AsyncGenerator[str]:
        call, http = calls.reply(story, character, text, **options), self._http
        words = transport.Words(call, http)
        with transport.reaching(http.base_url):
            async with aclosing(await http.send(words.request, stream=True)) as response:
                if not response.is_success:
                    await response.aread()
                    call.read(response)
                async for part in response.aiter_bytes():
                    for said in words.read(part):
                        yield said
        words.end()

    async def export(self, story: str, path: str | Path) -> None:
        call, http, path = calls.export(story), self._http, Path(path)
        with transport.transferring(http.base_url, path), transport.saving_export(path) as file:
            async with http.stream(call.method, call.path, timeout=transport.TIMEOUT) as response:
                if not response.is_success:
                    await response.aread()
                    call.read(response)
                async for part in response.aiter_bytes():
                    file.write(part)

    async def restore(self, story: str, path: str | Path) -> Restored:
        call, http, path = calls.restore(story), self._http, Path(path)

        async def upload() -> AsyncIterator[bytes]:
            for part in transport.parts_of(path):
                yield part

        with transport.transferring(http.base_url, path):
            return call.read(await http.send(call.request(http, upload())))

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _send[T](self, call: Call[T]) -> T:
        pauses = list(transport.RETRY_PAUSES)
        while True:
            try:
                return call.read(await self._http.send(call.request(self._http)))
            except httpx.TransportError as error:
                if not (pauses and call.may_retry(error)):
                    raise transport.unreachable(self._http.base_url, error) from error
                await asyncio.sleep(pauses.pop(0))
