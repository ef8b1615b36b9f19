"""The Python client. Errors are raised as `StorymarkError` and its subclasses."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from typing import Self

import httpx

from storymark_producers import calls
from storymark_producers.calls import Call, EventLike, M, Names
from storymark_schemas.characters import BookmarkType, Declared, Estimate
from storymark_schemas.events import Appended, LoggedEvent
from storymark_schemas.recall import DEFAULT_MAX_TOKENS, Recall
from storymark_schemas.status import Health, StoryStatus, StorySummary


class Client:
    """`url` defaults to STORYMARK_URL, or else to where `storymark serve` listens."""

    def __init__(self, url: str | None = None) -> None:
        self._http = httpx.Client(**calls.options(url))

    def append(self, story: str, events: Iterable[EventLike]) -> Appended:
        """Append up to 1,000 events in order, all or nothing."""
        return self._send(calls.append(story, events))

    def recall(
        self,
        story: str,
        character: str,
        query: str | None = None,
        *,
        audience: Names = None,
        max_tokens: int = DEFAULT_MAX_TOKENS,
        wait: float = 0,
    ) -> Recall:
        """What a character remembers now. `wait` is seconds to wait for memory to catch up."""
        return self._send(
            calls.recall(
                story,
                character=character,
                query=query,
                audience=audience,
                max_tokens=max_tokens,
                wait=wait,
            )
        )

    def set_persona(
        self, story: str, character: str, persona: str, *, aliases: Sequence[str] | None = None
    ) -> int:
        """Give a character the persona that their insights come from. Returns the position."""
        return self._send(
            calls.set_persona(story, character, persona=persona, aliases=aliases)
        ).position

    def declare(
        self,
        story: str,
        character: str,
        question: str,
        type: BookmarkType = "state",
        *,
        read_whole: bool = False,
    ) -> Declared:
        """Declare a bookmark that every recall of this character keeps answered."""
        return self._send(
            calls.declare(story, character, question=question, type=type, read_whole=read_whole)
        )

    def sync(self, story: str, character: str, *, audience: Names = None) -> Estimate:
        """Queue a character's whole backlog, and say roughly what that will cost."""
        return self._send(calls.sync(story, character, audience)).estimate

    def events(self, story: str, *, after: int = 0, limit: int = 100) -> list[LoggedEvent]:
        """A page of the events after a position."""
        return self._send(calls.events(story, after, limit)).events

    def status(self, story: str) -> StoryStatus:
        return self._send(calls.status(story))

    def stories(self) -> list[StorySummary]:
        return self._send(calls.stories()).stories

    def health(self) -> Health:
        return self._send(calls.health())

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(self, call: Call[M]) -> M:
        pauses = list(calls.RETRY_PAUSES)
        while True:
            try:
                return call.read(self._http.send(call.request(self._http)))
            except httpx.TransportError as error:
                if not pauses:
                    raise calls.unreachable(self._http.base_url, error) from error
                time.sleep(pauses.pop(0))


class AsyncClient:
    """`Client`, for asyncio."""

    def __init__(self, url: str | None = None) -> None:
        self._http = httpx.AsyncClient(**calls.options(url))

    async def append(self, story: str, events: Iterable[EventLike]) -> Appended:
        return await self._send(calls.append(story, events))

    async def recall(
        self,
        story: str,
        character: str,
        query: str | None = None,
        *,
        audience: Names = None,
        max_tokens: int = DEFAULT_MAX_TOKENS,
        wait: float = 0,
    ) -> Recall:
        return await self._send(
            calls.recall(
                story,
                character=character,
                query=query,
                audience=audience,
                max_tokens=max_tokens,
                wait=wait,
            )
        )

    async def set_persona(
        self, story: str, character: str, persona: str, *, aliases: Sequence[str] | None = None
    ) -> int:
        return (
            await self._send(calls.set_persona(story, character, persona=persona, aliases=aliases))
        ).position

    async def declare(
        self,
        story: str,
        character: str,
        question: str,
        type: BookmarkType = "state",
        *,
        read_whole: bool = False,
    ) -> Declared:
        return await self._send(
            calls.declare(story, character, question=question, type=type, read_whole=read_whole)
        )

    async def sync(self, story: str, character: str, *, audience: Names = None) -> Estimate:
        return (await self._send(calls.sync(story, character, audience))).estimate

    async def events(self, story: str, *, after: int = 0, limit: int = 100) -> list[LoggedEvent]:
        return (await self._send(calls.events(story, after, limit))).events

    async def status(self, story: str) -> StoryStatus:
        return await self._send(calls.status(story))

    async def stories(self) -> list[StorySummary]:
        return (await self._send(calls.stories())).stories

    async def health(self) -> Health:
        return await self._send(calls.health())

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _send(self, call: Call[M]) -> M:
        pauses = list(calls.RETRY_PAUSES)
        while True:
            try:
                return call.read(await self._http.send(call.request(self._http)))
            except httpx.TransportError as error:
                if not pauses:
                    raise calls.unreachable(self._http.base_url, error) from error
                await asyncio.sleep(pauses.pop(0))
