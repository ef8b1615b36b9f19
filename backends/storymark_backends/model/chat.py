"""The chat model, which speaks for characters. Its answers are streamed, and never retried."""

import json
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx2
from pydantic import ValidationError

from storymark_backends.model.completion import Completion
from storymark_backends.model.endpoint import BadRequest, Endpoint
from storymark_backends.settings import LOCAL, Address, Settings
from storymark_backends.store import Store
from storymark_schemas.errors import Unavailable
from storymark_schemas.status import Spend

COMPLETIONS = "chat/completions"

_AFTER_EVENT = re.compile(rb"(?<=\n\n)|(?<=\n\r\n)")


class Answer:
    """The model's HTTP response, and the text of its first choice as far as that has been read."""

    def __init__(self, response: httpx2.Response) -> None:
        self.response = response
        self.text = ""
        self.whole = False
        """Whether the model came to an end, and neither broke off nor failed."""
        self.error: object = None
        self.spend = Spend()

    async def parts(self) -> AsyncIterator[bytes]:
        """The body, unchanged. Each part has been taken in by the time that it is yielded."""
        if "event-stream" not in self.response.headers.get("content-type", ""):
            self._take_in(body := await self.response.aread(), last=True)
            yield body
            return
        rest = b""
        async for part in self.response.aiter_bytes():
            *events, rest = _AFTER_EVENT.split(rest + part)
            for event in events:
                yield self._taken_in(event)
        if rest:
            yield self._taken_in(rest)

    def _taken_in(self, event: bytes) -> bytes:
        for data in (line[5:].strip() for line in event.split(b"\n") if line.startswith(b"data:")):
            self._take_in(data, last=data == b"[DONE]")
        return event

    def _take_in(self, data: bytes, *, last: bool) -> None:
        with suppress(ValidationError):  # Servers send notes of their own too.
            part = Completion.model_validate_json(data)
            self.text += part.message.text
            self.error = self.error or part.error or part.choice.error
            last |= bool(part.choice.finish_reason)
            if part.usage:
                self.spend.input_tokens = part.usage.prompt_tokens or 0
                self.spend.output_tokens = part.usage.completion_tokens or 0
        self.whole = (self.whole or last) and self.response.is_success and not self.error


class ChatModel:
    def __init__(self, settings: Settings, name: str, store: Store) -> None:
        self.name = name
        self._settings, self._store = settings, store
        self._endpoints: dict[Address, Endpoint] = {}
        self._limit = "max_tokens"

    @asynccontextmanager
    async def going_first(self) -> AsyncIterator[None]:
        """Passes give way for as long as this lasts, if they share a small server with replies."""
        if not self._settings.replies_first:
            yield
            return
        token = await self._store.workers.start_reply()
        try:
            yield
        finally:
            await self._store.workers.end_reply(token)

    @asynccontextmanager
    async def models(self) -> AsyncIterator[Answer]:
        endpoint = await self.endpoint()
        async with endpoint.open("GET", "models", None, self._settings.model_timeout) as response:
            yield Answer(response)

    @asynccontextmanager
    async def complete(self, body: dict[str, Any], story: str = "") -> AsyncIterator[Answer]:
        """Whatever the server answers. Its cost counts overall, and for the story with this id."""
        endpoint, started = await self.endpoint(), time.monotonic()
        content, seconds = json.dumps(body).encode(), self._settings.model_timeout
        async with endpoint.open("POST", COMPLETIONS, content, seconds) as response:
            answer = Answer(response)
            try:
                yield answer
            finally:
                if response.is_success:  # It is paid for, hang-up or no.
                    spend = _or_a_guess(answer, body["messages"])
                    await self._store.workers.spend(story, spend, time.monotonic() - started)

    async def speak(self, messages: list[dict[str, str]], story: str) -> AsyncGenerator[str]:
        """All that the model has said so far, as it grows. Raises unless it comes to an end."""
        limit, tokens = self._limit, self._settings.reply_tokens
        body = {"model": self.name, "messages": messages, "stream": True, limit: tokens}
        async with self.complete(body, story) as answer:
            async for _ in answer.parts():
                yield answer.text
        if answer.whole:
            return
        failure = (await self.endpoint()).failure(answer.response, answer.error)
        if not (isinstance(failure, BadRequest) and limit == "max_tokens" in failure.parameters):
            raise Unavailable(str(failure))
        self._limit = "max_completion_tokens"  # Reasoning models take only the newer name.
        async for text in self.speak(messages, story):
            yield text

    async def endpoint(self) -> Endpoint:
        address = self._settings.chat_address
        if self.name == LOCAL:
            address = await self._store.workers.local_model()
        if address not in self._endpoints:
            own = bool(self._settings.chat_url)
            variables = (
                "STORYMARK_CHAT_MODEL",
                "STORYMARK_CHAT_URL" if own else "OPENAI_BASE_URL",
                "STORYMARK_CHAT_API_KEY" if own else "OPENAI_API_KEY",
            )
            self._endpoints[address] = Endpoint(f"The chat model {self.name}", *address, variables)
        return self._endpoints[address]

    async def aclose(self) -> None:
        for endpoint in self._endpoints.values():
            await endpoint.close()


def _or_a_guess(answer: Answer, messages: list[dict[str, Any]]) -> Spend:
    """Streams seldom say what they cost."""
    sent = sum(len(m["content"]) for m in messages if isinstance(m.get("content"), str))
    return Spend(
        calls=1,
        input_tokens=answer.spend.input_tokens or sent // 3,
        output_tokens=answer.spend.output_tokens or len(answer.text.encode()) // 3,
    )
