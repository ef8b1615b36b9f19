"""Text as vectors: the dense half of search."""

import asyncio
import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from storymark_schemas.errors import Unavailable

NAME = "Xenova/all-MiniLM-L6-v2"
SIZE = 384

_LATIN = re.compile(r"[a-zA-Z]")
_LETTER = re.compile(r"[^\W\d_]")


class Embedder(Protocol):
    id: str
    """Vectors can be compared only with those of the same id."""
    size: int
    failure: str | None
    """Why queries get no vectors just now."""

    def can_read(self, text: str) -> bool: ...

    async def documents(self, texts: Sequence[str]) -> Sequence[bytes | None]:
        """None for a text that it refuses."""

    async def query(self, text: str) -> bytes | None: ...

    async def aclose(self) -> None: ...


class BuiltIn:
    id, size = NAME, SIZE
    failure: str | None = None

    def __init__(self, cache_dir: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It must be set before the import.
        from fastembed import TextEmbedding

        _register()
        try:
            self._model = TextEmbedding(NAME, cache_dir=str(cache_dir / "embedder"), threads=1)
        except Exception as error:  # The hub's client lets many unrelated types through.
            raise Unavailable(
                f"Cannot download the embedder {NAME} from huggingface.co: {error}"
            ) from error

    def can_read(self, text: str) -> bool:
        """The model knows only English: its vectors for other scripts would be noise."""
        return text.isascii() or 2 * len(_LATIN.findall(text)) > len(_LETTER.findall(text))

    async def documents(self, texts: Sequence[str]) -> list[bytes]:
        return await asyncio.to_thread(self._embed, texts)

    async def query(self, text: str) -> bytes | None:
        return (await self.documents([text]))[0] if self.can_read(text) else None

    async def aclose(self) -> None:
        pass

    def _embed(self, texts: Sequence[str]) -> list[bytes]:
        # One at a time is fastest on a CPU, and makes a text's vector independent of its batch.
        return [pack(vector) for vector in self._model.embed(texts, batch_size=1)]


def pack(vector: ArrayLike) -> bytes:
    """As int8, a quarter of the size. Vectors are compared by cosine, so scale is free."""
    floats = np.asarray(vector, np.float32)
    return bytes(np.rint(floats * (127 / (np.abs(floats).max() or 1))).astype(np.int8))


def unpack(vector: bytes) -> list[float]:
    floats: list[float] = np.frombuffer(vector, np.int8).astype(np.float32).tolist()
    return floats


@cache
def _register() -> None:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    TextEmbedding.add_custom_model(
        NAME, PoolingType.MEAN, True, ModelSource(hf=NAME), SIZE, "onnx/model_quantized.onnx"
    )
