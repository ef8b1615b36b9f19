"""A call as an HTTP request and its reply, for both forms of the client."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any

import httpx
from pydantic import BaseModel, ValidationError

from storymark_schemas import errors
from storymark_schemas.chat import Delta, Replied
from storymark_schemas.errors import InvalidInput, Problem, StorymarkError, Unavailable

TIMEOUT = 30.0
RETRY_PAUSES = (0.1, 0.5)
END_OF_EXPORT = b'{"kind":"end",'

_ERRORS = {e.status: e for e in StorymarkError.__subclasses__() if e.status != 500}


@dataclass(frozen=True)
class Call[T]:
    method: str
    path: str
    parse: Callable[[bytes], T]
    body: BaseModel | None = None
    wait: float = 0
    repeatable: bool = True
    """Whether doing it twice is the same as doing it once."""

    def request(self, http: httpx.Client | httpx.AsyncClient, upload: Any = None) -> httpx.Request:
        return http.build_request(
            self.method,
            self.path,
            content=self.body.model_dump_json(exclude_unset=True) if self.body else upload,
            headers={"Content-Type": "application/x-ndjson" if upload else "application/json"},
            timeout=TIMEOUT + self.wait,
        )

    def may_retry(self, error: httpx.TransportError) -> bool:
        return self.repeatable or isinstance(error, httpx.ConnectError)

    def read(self, response: httpx.Response) -> T:
        try:
            if response.is_success:
                return self.parse(response.content)
            problem = Problem.model_validate_json(response.content)
        except ValidationError as error:
            if response.status_code == errors.TooLarge.status:
                raise errors.TooLarge("The request is too large. Send fewer events.") from error
            raise StorymarkError(
                f"{response.url} answered {response.status_code}, but not as Storymark does. "
                "Check the URL."
            ) from error
        raise _error(problem)


class Words:
    """Reads a streamed reply, a part of the body at a time."""

    def __init__(self, call: Call[Replied], http: httpx.Client | httpx.AsyncClient) -> None:
        assert call.body
        streamed = replace(call, body=call.body.model_copy(update={"stream": True}))
        self.request = streamed.request(http)
        self._rest, self._said, self._done = b"", False, False

    def read(self, part: bytes) -> Iterator[str]:
        *events, self._rest = (self._rest + part).split(b"\n\n")
        for event in events:
            name, _, data = event.removeprefix(b"event: ").partition(b"\ndata: ")
            if name == b"error":
                raise _error(Problem.model_validate_json(data))
            self._done = name == b"done"
            if not (self._done and self._said):  # A reply that was stored already comes whole.
                self._said = True
                yield Delta.model_validate_json(data).text

    def end(self) -> None:
        if not self._done:
            raise Unavailable("The reply was cut short, and is not stored. Ask again.")


def _error(problem: Problem) -> StorymarkError:
    return _ERRORS.get(problem.status, StorymarkError)(problem.detail, problem.errors)


def options(url: str | None, key: str | None) -> dict[str, Any]:
    """How either form of the client sets up its connection."""
    url = url or os.environ.get("STORYMARK_URL") or "http://127.0.0.1:8470"
    try:
        base = httpx.URL(url if "://" in url else f"http://{url}")
    except httpx.InvalidURL as error:
        raise InvalidInput(f"{url!r} is not a URL: {error}") from error
    key = (key or os.environ.get("STORYMARK_KEY", "")).strip()
    if not (key.isascii() and key.isprintable()):
        raise InvalidInput("The key holds characters that no key has. Copy it again.")
    # A proxy from the environment must not be handed stories that are meant for this machine.
    is_here = base.host in ("127.0.0.1", "localhost", "::1")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    return {"base_url": base, "trust_env": not is_here, "headers": headers}


def unreachable(url: httpx.URL, error: httpx.TransportError) -> Unavailable:
    return Unavailable(
        f"Cannot reach Storymark at {url} ({str(error) or type(error).__name__}). "
        "Start it with `storymark serve`, or give its URL."
    )


@contextmanager
def reaching(url: httpx.URL) -> Iterator[None]:
    try:
        yield
    except httpx.TransportError as error:
        raise unreachable(url, error) from error


@contextmanager
def transferring(url: httpx.URL, path: Path) -> Iterator[None]:
    try:
        with reaching(url):
            yield
    except OSError as error:
        raise InvalidInput(f"{path}: {error.strerror}.") from error


def parts_of(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while part := file.read(2**16):
            yield part


@contextmanager
def saving_export(path: Path) -> Iterator[IO[bytes]]:
    """The file is replaced only by a whole export."""
    if path.exists() and not path.is_file():
        raise InvalidInput(f"{path} is not a file.")
    with NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as part:
        try:
            yield part
            part.seek(max(0, part.tell() - 100))
            if END_OF_EXPORT not in part.read():
                raise Unavailable("The export was cut short. Try again.")
            os.fsync(part.fileno())
            Path(part.name).replace(path)
        finally:
            Path(part.name).unlink(missing_ok=True)
