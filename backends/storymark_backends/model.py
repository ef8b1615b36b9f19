"""The one gateway to the model: any OpenAI-compatible endpoint."""

import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

import openai
from openai.types.chat import ChatCompletion
from pydantic import BaseModel, ValidationError

from storymark_backends.settings import Settings
from storymark_schemas.errors import InvalidInput, ModelUnavailable, UnusableReply
from storymark_schemas.status import Spend

Reply = TypeVar("Reply", bound=BaseModel)

NO_MODEL = (
    "No model is set, so there are only quotes and recent events. For bookmarks, facts and "
    "insights, start the server with STORYMARK_MODEL=local, or name a model that OPENAI_BASE_URL "
    "serves."
)

# Thinking, and a code fence.
_WRAPPING = re.compile(r"\A(?!\s*\{)(?:.*?</think>)?\s*(?:```\w*)?|```\s*\Z", re.DOTALL)


class Gateway:
    def __init__(self, settings: Settings, name: str) -> None:
        self._name = name
        self._reply_tokens = settings.reply_tokens
        self._key = settings.api_key.get_secret_value() if settings.api_key else None
        self._client = openai.AsyncOpenAI(
            api_key=self._key or "none",  # Servers on one's own machine want no key.
            base_url=settings.base_url or "https://api.openai.com/v1",
            timeout=openai.Timeout(settings.model_timeout, connect=5),
            max_retries=0,  # The pass retries; both together would multiply paid calls.
        )
        self._where = f"The model {name} at {self._client.base_url.copy_with(userinfo=b'')}"
        self._refused: set[str] = set()
        self.degraded: str | None = None
        """Why the last call failed, until one succeeds."""

    async def ask(
        self,
        messages: Sequence[dict[str, str]],
        reply: type[Reply],
        temperature: float,
        meter: Callable[[Spend], Awaitable[None]],
    ) -> Reply:
        schema = {"name": reply.__name__, "strict": True, "schema": reply.model_json_schema()}
        try:
            completion = await self._complete(
                messages=messages,
                response_format={"type": "json_schema", "json_schema": schema},
                temperature=temperature,
                max_tokens=self._reply_tokens,
            )
            await meter(_spend(completion))
            parsed = self._parse(completion, reply)
        except (ModelUnavailable, UnusableReply) as error:
            self.degraded = str(error)
            raise
        self.degraded = None
        return parsed

    async def _complete(self, **options: Any) -> ChatCompletion:
        sent = {name: value for name, value in options.items() if name not in self._refused}
        try:
            completion = await self._client.chat.completions.create(model=self._name, **sent)
        except openai.APITimeoutError as error:
            raise ModelUnavailable(
                f"{self._where} did not answer in time. See STORYMARK_MODEL_TIMEOUT."
            ) from error
        except openai.APIConnectionError as error:
            raise ModelUnavailable(
                f"{self._where} cannot be reached. Start it, or correct OPENAI_BASE_URL."
            ) from error
        except openai.APIStatusError as error:
            if error.param in ("temperature", "max_tokens") and error.param in sent:
                self._refused.add(error.param)  # Reasoning models take neither.
                return await self._complete(**options)
            # These are about one prompt, which must not hold up the others.
            kind = UnusableReply if error.status_code in (400, 413, 422) else ModelUnavailable
            raise kind(
                f"{self._where} answered {error.status_code}: {self._said(error)}"
            ) from error
        except ValueError as error:
            raise ModelUnavailable(f"{self._where} answered with broken JSON.") from error
        if not isinstance(completion, ChatCompletion):
            raise ModelUnavailable(f"{self._where} is no chat API. Correct OPENAI_BASE_URL.")
        return completion

    def _said(self, error: openai.APIStatusError) -> str:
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
