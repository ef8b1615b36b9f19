"""`STORYMARK_MODEL=local`: a small model, served by a child process."""

import secrets
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import httpx
from pydantic import SecretStr

from storymark.launcher.children import Child, child
from storymark_backends.settings import Address, Settings
from storymark_schemas.errors import InvalidInput


def check_installed() -> None:
    if not all(map(find_spec, ["gguf", "ml_dtypes", "safetensors", "xllamacpp"])):
        raise InvalidInput(
            "The local model needs the `local` extra. Install Storymark again with it, as in "
            '`pip install ".[local]"`, or name another model in STORYMARK_MODEL.'
        )


def fetch(settings: Settings) -> Path:
    """The model's file, downloaded and converted if this is the first time."""
    check_installed()
    from storymark.launcher.gguf_file import gguf_file

    return gguf_file(settings.local_model, settings.cache_dir / "models")


@contextmanager
def local_model(settings: Settings) -> Iterator[tuple[Address, Child]]:
    """Where the running model is, and its process."""
    file = fetch(settings)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, key = f"http://127.0.0.1:{port}/v1", secrets.token_hex(16)
    command = [sys.executable, "-m", "storymark.launcher.model_server", str(file), str(port)]
    log = settings.data_dir / "local-model.log"
    with child("The local model", command, {"OPENAI_API_KEY": key}, log) as server:
        server.wait_until(lambda: _is_loaded(url))
        yield Address(url, SecretStr(key)), server


def _is_loaded(url: str) -> bool:
    try:
        return httpx.get(f"{url}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False
