"""The one gateway to the model: any OpenAI-compatible endpoint."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import urlsplit

import openai
from openai.types.chat import ChatCompletion
from pydantic import BaseModel, ValidationError

from storymark_backends.settings import Settings
from storymark_schemas.errors import InvalidInput, ModelUnavailable, Refused, UnusableReply
from storymark_schemas.status import Spend

Reply = TypeVar("Reply", bound=BaseModel)
Meter = Callable[[Spend], Awaitable[None]]

NO_MODEL = (
    "No model is set, so there are only quotes and recent events. For bookmarks, facts and "
    "insights, start the server with STORYMARK_MODEL=local, or name a model that OPENAI_BASE_URL "
    "serves."
)

# Thinking, and a code fence.
_WRAPPING = re.compile(r"\A(?!\s*\{)(?:.*?</think>)?\s*(?:```\w*)?|```\s*\Z", re.DOTALL)
HELLO = 'Reply in JSON: {"greeting": "hello"}'
PROBE_TOKENS = 16


class Greeting(BaseModel, extra="forbid"):
    greeting: str


class Gateway:
    def __init__(self, settings: Settings, name: str) -> None:
        self._name = name
        self._reply_tokens = settings.reply_tokens
        self._key = settings.api_key.get_secret_value() if settings.api_key else None
        url = settings.base_url or "https://api.openai.com/v1"
        # A proxy from the environment must not be handed stories that are meant for this machine.
        is_here = urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1")
        self._client = openai.AsyncOpenAI(
            http_client=openai.DefaultAsyncHttpxClient(trust_env=not is_here),
            api_key=self._key or "none",  # Servers on one's own machine want no key.
            base_url=url,
            timeout=openai.Timeout(settings.model_timeout, connect=5),
            max_retries=0,  # The pass retries; both together would multiply paid calls.
        )
        self._where = f"The model {name} at {self._client.base_url.copy_with(userinfo=b'')}"
        self._unsupported: set[str] = set()
        self.degraded: str | None = None
        """Why the last call failed, until one succeeds."""

    async def ask(
        self,
        messages: Sequence[dict[str, str]],
        reply: type[Reply],
        temperature: float,
        meter: Meter,
    ) -> Reply:
        with self._watched():
            completion = await self._complete(messages, reply, temperature, self._reply_tokens)
            await meter(_spend(completion))
            parsed = self._parse(completion, reply)
        self.degraded = None
        return parsed

    async def check(self, meter: Meter) -> None:
        """Raise ModelUnavailable unless the provider takes a prompt that holds no story."""
        with self._watched():
            try:
                await self._probe("", meter)
            except Refused as error:
                raise ModelUnavailable(str(error)) from error

    async def refuses(self, text: str, meter: Meter) -> bool:
        try:
            await self._probe(text, meter)
        except Refused:
            return True
        return False

    async def _probe(self, text: str, meter: Meter) -> None:
        messages = [{"role": "user", "content": f"{text}\n{HELLO}"}]
        await meter(_spend(await self._complete(messages, Greeting, 0, PROBE_TOKENS)))

    @contextmanager
    def _watched(self) -> Iterator[None]:
        try:
            yield
        except Refused:
            raise  # It is about one prompt, and `degraded` is shown to every story.
        except (ModelUnavailable, UnusableReply) as error:
            self.degraded = str(error)
            raise

    async def _complete(
        self,
        messages: Sequence[dict[str, str]],
        reply: type[Reply],
        temperature: float,
        tokens: int,
    ) -> ChatCompletion:
        schema = {"name": reply.__name__, "strict": True, "schema": reply.model_json_schema()}
        optional = {"temperature": temperature, "max_tokens": tokens}
        sent: dict[str, Any] = {
            "model": self._name,
            "messages": messages,
            "response_format": {"type": "json_schema", "json_schema": schema},
            **{name: value for name, value in optional.items() if name not in self._unsupported},
        }
        try:
            completion = await self._client.chat.completions.create(**sent)
        except openai.APITimeoutError as error:
            raise ModelUnavailable(
                f"{self._where} did not answer in time. See STORYMARK_MODEL_TIMEOUT."
            ) from error
        except openai.APIConnectionError as error:
            raise ModelUnavailable(
                f"{self._where} cannot be reached. Start it, or correct OPENAI_BASE_URL."
            ) from error
        except openai.APIStatusError as error:
            if error.param in optional and error.param in sent:
                self._unsupported.add(error.param)  # Reasoning models take neither.
                return await self._complete(messages, reply, temperature, tokens)
            kind = Refused if error.status_code in (400, 413, 422) else ModelUnavailable
            raise kind(
                f"{self._where} answered {error.status_code}: {self._said(error)}"
            ) from error
        except ValueError as error:
            raise ModelUnavailable(f"{self._where} answered with broken JSON.") from error
        if not isinstance(completion, ChatCompletion):
            raise ModelUnavailable(f"{self._where} is no chat API. Correct OPENAI_BASE_URL.")
        if completion.choices and completion.choices[0].finish_reason == "content_filter":
            raise Refused(f"{self._where} stopped at its content filter.")
        return completion

    def _said(self, error: openai.APIStatusError) -> str:
        if error.status_code >= 500:
            return "its log has the cause."  # Such a message may quote the prompt.
        said = str(error.body.get("message") if isinstance(error.body, dict) else error.body)
        hint = {401: " Check OPENAI_API_KEY.", 404: " Check STORYMARK_MODEL and OPENAI_BASE_URL."}
        said = said.replace(self._key, "[key]") if self._key and len(self._key) > 8 else said
        return said[:200] + hint.get(error.status_code, "")

    def _parse(self, completion: ChatCompletion, reply: type[Reply]) -> Reply:
        choice = completion.choices[0] if completion.choices else None
        if choice and choice.finish_reason == "length":
            raise UnusableReply(f"{self._where} was cut off. See STORYMARK_REPLY_TOKENS.")
        if not (choice and choice.message and choice.message.content):
            raise UnusableReply(f"{self._where} gave an empty reply.")
        try:
            return reply.model_validate_json(_WRAPPING.sub("", choice.message.content))
        except ValidationError as error:
            cause = InvalidInput.of(error.errors())
            raise UnusableReply(f"{self._where} did not reply as asked: {cause}") from error

    async def close(self) -> None:
        await self._client.close()


def _spend(completion: ChatCompletion) -> Spend:
    usage = completion.usage
    return Spend(
        calls=1,
        input_tokens=(usage and usage.prompt_tokens) or 0,
        output_tokens=(usage and usage.completion_tokens) or 0,
    )
