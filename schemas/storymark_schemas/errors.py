"""One tree of errors. Each message names the cause and, where there is one, the fix."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel, Field

MOST_FAULTS_LISTED = 5


class Fault(BaseModel):
    field: str
    message: str


class Problem(BaseModel):
    """An RFC 9457 problem detail."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[Fault] = []
    error: dict[str, str] = Field({}, description="`detail` as `message`, for OpenAI's clients.")


class StorymarkError(Exception):
    status = 500

    def __init__(self, message: str, faults: Iterable[Fault] = ()) -> None:
        super().__init__(message)
        self.faults = list(faults)


class Unauthorized(StorymarkError):
    status = 401


class Forbidden(StorymarkError):
    status = 403


class NotFound(StorymarkError):
    status = 404


class Conflict(StorymarkError):
    status = 409


class TooLarge(StorymarkError):
    status = 413


class InvalidInput(StorymarkError):
    status = 422

    @classmethod
    def of(cls, errors: Iterable[Mapping[str, Any]], where: str = "") -> InvalidInput:
        """Put Pydantic's errors into plain words, without echoing the input."""
        faults = [_fault(error) for error in errors]
        listed = faults[:MOST_FAULTS_LISTED]
        text = "; ".join(f"{f.field}: {f.message}" if f.field else f.message for f in listed)
        if len(faults) > len(listed):
            text += f"; and {len(faults) - len(listed)} more"
        return cls(f"{where}: {text}" if where else text, listed)


class TooMany(StorymarkError):
    status = 429


class Unavailable(StorymarkError):
    """Something that Storymark needs does not answer. The same call may work later."""

    status = 503


class ModelUnavailable(Unavailable):
    """The provider takes no call now, whatever the prompt."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RateLimited(ModelUnavailable):
    pass


class UnusableReply(StorymarkError):
    """The model's reply cannot be used. That never means 'nothing to remember'."""


class Refused(UnusableReply):
    """The provider will not take this prompt, and perhaps no other."""


class Faltered(UnusableReply):
    """The provider broke off, over this prompt or because it is down."""


class TooLong(UnusableReply):
    """The prompt does not fit the model's context."""


class HandBack(StorymarkError):
    """A job cannot go on as it is: its lease is lost, what it read has changed, or it must wait."""


_PLAIN = {
    "extra_forbidden": "unknown field; check its spelling or remove it",
    "missing": "this field is required",
}


def _fault(error: Mapping[str, Any]) -> Fault:
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"])
    message = _PLAIN.get(error["type"], error["msg"]).removeprefix("Value error, ")
    return Fault(field=path.lstrip("."), message=message)
