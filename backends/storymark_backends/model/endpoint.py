"""An OpenAI-compatible endpoint, and what each of its ways of failing means."""

import re
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

import httpx2
import openai
import orjson
from pydantic import SecretStr

from storymark_schemas.chat import VIA
from storymark_schemas.errors import (
    Faltered,
    ModelUnavailable,
    RateLimited,
    Refused,
    StorymarkError,
    TooLong,
    Unavailable,
)

OPENAI = "https://api.openai.com/v1"
LONGEST_RETRY_AFTER = 3600
NO_CREDIT_PAUSE = 10

_NO_CREDIT = re.compile(r"insufficient_quota|credit_balance|billing_hard_limit")
TOO_LONG = re.compile(
    r"exceed_context|context[ _](?:length|size|window)|prompt is too long|request too large", re.I
)
_CODE = re.compile(r"[a-z_]{3,40}")
_PARAMETERS = ("temperature", "max_tokens", "max_completion_tokens", "response_format")


class BadRequest(Refused):
    """A refusal that may be over how the call was put."""

    def __init__(self, message: str, parameters: list[str]) -> None:
        super().__init__(message)
        self.parameters = parameters
        """Those that the provider's answer names."""


class NoRoomToReply(TooLong):
    """The provider counts the longest reply that was asked for against its limit."""


class TimedOut(Faltered):
    pass


class Endpoint:
    def __init__(
        self, what: str, url: str | None, key: SecretStr | None, settings: tuple[str, str, str]
    ) -> None:
        """`settings` names the variables for its model, its URL and its key, for messages."""
        self._key = key.get_secret_value() if key else None
        self._name_setting, self._url_setting, self._key_setting = settings
        url = url or OPENAI
        # A proxy from the environment must not be handed stories that are meant for this machine.
        is_here = urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1")
        self._http = openai.DefaultAsyncHttpxClient(trust_env=not is_here, headers={"Via": VIA})
        self._client = openai.AsyncOpenAI(
            http_client=self._http,
            api_key=self._key or "none",  # Servers on one's own machine want no key.
            base_url=url,
            max_retries=0,  # A step has one budget of tries; two would multiply paid calls.
        )
        self.where = f"{what} at {self._client.base_url.copy_with(userinfo=b'', query=None)}"

    async def post(
        self, path: str, body: Mapping[str, Any], seconds: float, *, private: bool = True
    ) -> dict[str, Any]:
        """If `body` is `private`, no error quotes the provider, which might be quoting `body`."""
        timeout = openai.Timeout(seconds, connect=min(seconds, 5))
        try:
            content = await self._client.post(
                path, cast_to=bytes, body=body, options={"timeout": timeout}
            )
        except openai.APITimeoutError:
            raise TimedOut(self._timed_out(seconds)) from None
        except openai.APIConnectionError:
            raise Faltered(self._unreachable()) from None
        except openai.APIStatusError as error:
            wait = _retry_after(error.response.headers)
            raise self._failure(error.status_code, error.body, wait, private) from None
        try:
            reply = orjson.loads(content)
        except orjson.JSONDecodeError:
            reply = None
        if not isinstance(reply, dict):
            raise Faltered(f"{self.where} answered, but not in JSON. Check {self._url_setting}.")
        if error_in_body := _error_in(reply):
            raise self._failure(_status_of(error_in_body), error_in_body, 0, private)
        return reply

    @asynccontextmanager
    async def open(
        self, method: str, path: str, content: bytes | None, seconds: float
    ) -> AsyncIterator[httpx2.Response]:
        """The response as it comes, whatever its status: `openai` would raise, or parse it."""
        headers = {"Content-Type": "application/json", **self._client.auth_headers}
        url, timeout = self._client.base_url.join(path), httpx2.Timeout(seconds, connect=5)
        request = self._http.build_request(
            method, url, content=content, headers=headers, timeout=timeout
        )
        try:
            async with aclosing(await self._http.send(request, stream=True)) as response:
                yield response
        except httpx2.ConnectError, httpx2.ConnectTimeout:
            raise Unavailable(self._unreachable()) from None
        except httpx2.TimeoutException:
            raise Unavailable(self._timed_out(seconds)) from None
        except httpx2.RequestError:
            raise Unavailable(f"{self.where} broke off.") from None

    def failure(self, response: httpx2.Response, error: object) -> StorymarkError:
        """Why an answer to a prompt that held a story, with this `error` in it, is not whole."""
        if response.is_success and not error:
            return Faltered(f"{self.where} broke off.")
        status = _status_of(error) if response.is_success else response.status_code
        return self._failure(status, error, _retry_after(response.headers), private=True)

    def without_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if self._key else text

    def _timed_out(self, seconds: float) -> str:
        return f"{self.where} did not answer in {seconds:g} s."

    def _unreachable(self) -> str:
        return f"{self.where} cannot be reached. Start it, or correct {self._url_setting}."

    def _failure(self, status: int, error: object, wait: float, private: bool) -> StorymarkError:
        fields = error if isinstance(error, dict) else {"message": error}
        said = str(fields.get("message") or fields.get("detail") or error or "")
        codes = [str(fields.get(name) or "") for name in ("code", "type")]
        answered = f"{self.where} answered {status}"
        if status == 402 or _NO_CREDIT.search(" ".join(codes)):
            return ModelUnavailable(
                f"{answered}: the account is out of credit. Work waits until it has more.",
                max(wait, NO_CREDIT_PAUSE),
            )
        if private and (status == 413 or TOO_LONG.search(" ".join([said, *codes]))):
            kind = NoRoomToReply if re.search("completion|max_tokens|output", said) else TooLong
            return kind(f"{answered}: the prompt is longer than its context, or than it allows.")
        if status == 429 or wait:
            return RateLimited(f"{answered}: it is over its rate limit, or busy.", wait)

        if private:
            code = next(filter(_CODE.fullmatch, codes), None)
            message = f"{answered} ({code})." if code else f"{answered}."
        else:
            message = f"{answered}: {' '.join(self.without_key(said).split())[:200]}"
        message += {
            401: f" Check {self._key_setting}.",
            404: f" Check {self._name_setting} and {self._url_setting}.",
        }.get(status, "")
        about = str(fields.get("param") or said)
        about = re.sub(r"json_(?:schema|object)|[sS]tructured.output", "response_format", about)
        named = [name for name in _PARAMETERS if name in about]
        if status in (400, 422) or named:
            return BadRequest(message, named)
        # A moderator may answer 403. No other status says anything about the prompt's words.
        return Refused(message) if status == 403 else Faltered(message)

    async def close(self) -> None:
        await self._client.close()


def _error_in(reply: dict[str, Any]) -> object:
    """A router that has already sent its 200 puts the error in the body, or in the choice."""
    match reply:
        case {"error": error} | {"choices": [{"error": error}, *_]} if error:
            return error
    return None


def _status_of(error: object) -> int:
    code = str(error.get("code")) if isinstance(error, dict) else ""
    return int(code) if re.fullmatch(r"[45]\d\d", code) else 500


def _retry_after(headers: Mapping[str, str]) -> float:
    seconds, given = 0.0, headers.get("retry-after", "")
    with suppress(ValueError):
        seconds = parsedate_to_datetime(given).timestamp() - time.time()
    with suppress(ValueError):
        seconds = float(given)
    with suppress(ValueError):
        seconds = float(headers.get("retry-after-ms", "")) / 1000
    return min(seconds, LONGEST_RETRY_AFTER) if seconds > 0 else 0
