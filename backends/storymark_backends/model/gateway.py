"""Asking for a reply of some shape, in whichever way the provider takes."""

import json
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from pydantic import BaseModel, ValidationError

from storymark_backends.model.completion import Completion
from storymark_backends.model.endpoint import BadRequest, Endpoint, NoRoomToReply, TimedOut
from storymark_backends.settings import LOCAL, Address, Settings
from storymark_schemas.errors import Faltered, ModelUnavailable, Refused, TooLong, UnusableReply
from storymark_schemas.status import Spend

Messages = Sequence[dict[str, str]]
Meter = Callable[[Spend, float], Awaitable[None]]
"""Is told what each call cost, and how many seconds it took."""

FORMATS = ("json_schema", "json_object", "text")
HELLO = 'Reply in JSON: {"greeting": "hello"}'
PROBE_TOKENS, COUNT_TOKENS = 1000, 16
"""Room to think before a greeting; and for a call that is made only for its count of tokens."""

SMALLEST_CONTEXT, USUAL_LIMITS = 500, {1024, 2048, 4096, 8192, 16384}
PADDING = 100
SMALLEST_CHUNK, SHORTEST_REPLY = 200, 500
SHRUNK_SECONDS = 3600


class Greeting(BaseModel, extra="forbid"):
    greeting: str


class Gateway:
    """It learns what its provider refuses, and remembers that for as long as the process runs."""

    def __init__(self, settings: Settings, name: str, local: Address | None = None) -> None:
        self._settings, self._name = settings, name
        variables = "STORYMARK_MODEL", "OPENAI_BASE_URL", "OPENAI_API_KEY"
        address = local if local and name == LOCAL else (settings.base_url, settings.api_key)
        self._endpoint = Endpoint(f"The model {name}", *address, variables)
        self._where = self._endpoint.where
        self._unsupported: set[str] = set()
        self._formats: dict[str, int] = {}
        """For each shape of reply, the first of FORMATS that has worked."""
        self._read_whole, self._read_past = 0, set[int]()
        """What looked truncated but was not: the bytes of the longest prompt, and usual limits."""
        self._shrunk = settings.chunk_tokens, 0.0

    @property
    def chunk_tokens(self) -> int:
        """Fewer than is set while the context is known to be short. In time it is tried again."""
        tokens, until = self._shrunk
        return tokens if time.monotonic() < until else self._settings.chunk_tokens

    def shrink(self, too_long: int) -> bool:
        """Halve the chunks after one that was `too_long`. False if they are as small as can be."""
        if too_long // 2 < SMALLEST_CHUNK:
            return False
        self._shrunk = min(self.chunk_tokens, too_long // 2), time.monotonic() + SHRUNK_SECONDS
        return True

    async def ask[R: BaseModel](
        self, messages: Messages, reply: type[R], temperature: float, meter: Meter
    ) -> R:
        tokens = self._settings.reply_tokens
        completion = await self._complete(messages, reply, temperature, tokens, meter)
        await self._check_read_whole(messages, reply, completion.tokens_read, meter)
        return completion.parse(reply, self._where)

    async def check(self, meter: Meter) -> None:
        """Raise ModelUnavailable unless the provider takes a prompt that holds no story."""
        try:
            await self._probe("", meter)
        except UnusableReply as error:
            raise ModelUnavailable(str(error)) from error

    async def refuses(self, text: str, meter: Meter) -> bool:
        try:
            await self._probe(text, meter)
        except UnusableReply as error:
            return isinstance(error, Refused)
        return False

    async def aclose(self) -> None:
        await self._endpoint.close()

    async def _probe(self, text: str, meter: Meter) -> None:
        messages = [{"role": "user", "content": f"{text}\n{HELLO}"}]
        await self._complete(messages, Greeting, 0, PROBE_TOKENS, meter, private=bool(text))

    async def _check_read_whole(
        self, messages: Messages, reply: type[BaseModel], read: int, meter: Meter
    ) -> None:
        """A server that truncates says so only by counting no more tokens for a longer prompt."""
        size = _size(messages)
        at_limit = {read, read + 1, read + 2} & USUAL_LIMITS - self._read_past
        too_few = SMALLEST_CONTEXT <= read < size / 5 and size > self._read_whole
        if not (at_limit or too_few):
            return
        longer = {**messages[-1], "content": "a " * PADDING + messages[-1]["content"]}
        try:
            again = await self._complete([*messages[:-1], longer], reply, 0, COUNT_TOKENS, meter)
        except Refused:
            return  # A reasoning model may want more room. Such providers do not truncate.
        if again.tokens_read < read + PADDING / 4:
            raise TooLong(
                f"{self._where} silently reads only {read:,} tokens of a prompt. Raise its "
                "context; for Ollama, with OLLAMA_CONTEXT_LENGTH."
            )
        self._read_past |= at_limit
        self._read_whole = size * 5 // 4 if too_few else self._read_whole

    async def _complete(
        self,
        messages: Messages,
        reply: type[BaseModel],
        temperature: float,
        tokens: int,
        meter: Meter,
        *,
        private: bool = True,
    ) -> Completion:
        """A refused call costs nothing, so each plainer way of putting it is tried in turn."""
        proven = self._formats.get(reply.__name__)
        format = proven or 0
        while True:
            # Ollama reads only the older name, and reasoning models take only the newer.
            limit = "max_completion_tokens" if "max_tokens" in self._unsupported else "max_tokens"
            optional = {"temperature": temperature, limit: tokens}
            body = {name: v for name, v in optional.items() if name not in self._unsupported}
            sent = {"model": self._name, **_asking_for(reply, FORMATS[format], messages), **body}
            try:
                completion = await self._send(sent, meter, private)
            except NoRoomToReply:
                if (tokens := tokens // 2) < SHORTEST_REPLY:
                    raise
            except BadRequest as error:
                if refused := [name for name in error.parameters if name in body]:
                    self._unsupported.update(refused)
                elif (proven is None or error.parameters) and format + 1 < len(FORMATS):
                    format += 1
                else:
                    raise
            else:
                self._formats[reply.__name__] = format
                completion.check_refusal(self._where)
                return completion

    async def _send(self, body: dict[str, Any], meter: Meter, private: bool) -> Completion:
        """Where the provider does not say what a call cost, a cap goes by a guess."""
        started, guess = time.monotonic(), _size(body["messages"]) // 3
        seconds = self._settings.model_timeout
        try:
            reply = await self._endpoint.post("/chat/completions", body, seconds, private=private)
            completion = Completion.model_validate(reply)
        except TimedOut as error:
            await meter(Spend(input_tokens=guess), time.monotonic() - started)
            raise Faltered(f"{error} See STORYMARK_MODEL_TIMEOUT.") from None
        except ValidationError:
            raise Faltered(f"{self._where} is no chat API. Check OPENAI_BASE_URL.") from None
        written = completion.usage and completion.usage.completion_tokens
        spend = Spend(
            calls=1,
            input_tokens=completion.tokens_read or guess,
            output_tokens=written or len(completion.message.text.encode()) // 3,
        )
        await meter(spend, time.monotonic() - started)
        return completion


def _asking_for(reply: type[BaseModel], format: str, messages: Messages) -> dict[str, Any]:
    schema = reply.model_json_schema()
    if format == "json_schema":
        strict = {"name": reply.__name__, "strict": True, "schema": schema}
        return {"messages": messages, "response_format": {"type": format, "json_schema": strict}}
    first, *rest = messages
    shape = f"\nReply with one JSON object under this schema: {json.dumps(schema)}"
    told: dict[str, Any] = {"messages": [{**first, "content": first["content"] + shape}, *rest]}
    return told if format == "text" else {**told, "response_format": {"type": format}}


def _size(messages: Messages) -> int:
    return sum(len(message["content"].encode()) for message in messages)
