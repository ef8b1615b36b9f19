"""Text as vectors: the dense half of search."""

import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from storymark_schemas.errors import Unavailable

NAME = "Xenova/all-MiniLM-L6-v2"
SIZE = 384

_LATIN = re.compile(r"[a-zA-Z]")
_LETTER = re.compile(r"[^\W\d_]")


class Embedder:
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

    def embed(self, texts: Sequence[str]) -> list[bytes]:
        """Vectors as int8, a quarter of the size. They are compared by cosine, so scale is free."""
        # One at a time is fastest on a CPU, and makes a text's vector independent of its batch.
        vectors = self._model.embed(texts, batch_size=1)
        return [np.rint(v * (127 / np.abs(v).max())).astype(np.int8).tobytes() for v in vectors]


def can_read(text: str) -> bool:
    """The model knows only English: its vectors for other scripts would be noise."""
    return text.isascii() or 2 * len(_LATIN.findall(text)) > len(_LETTER.findall(text))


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
