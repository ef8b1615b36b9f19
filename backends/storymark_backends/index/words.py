"""Text as words: the sparse half of search, and the measure of what two texts share."""

import re
import unicodedata
from dataclasses import dataclass

from qdrant_edge import Bm25, Bm25Config, TokenizerType

HAN = "\u3005\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
KANA = "\u3041-\u3096\u30a1-\u30fa\u30fc"
HANGUL = "\uac00-\ud7a3"
_THAI_TO_KHMER = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff"

# Scripts that leave out spaces or, like Korean, glue particles to their nouns.
UNSPACED = f"{HAN}{KANA}{HANGUL}{_THAI_TO_KHMER}"

_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_WHOLE_WORD = re.compile(f"[{HAN}]|^[{HANGUL}]")
_BM25 = Bm25(Bm25Config(tokenizer=TokenizerType.Word, avg_len=20, b=0.5, ascii_folding=True))


@dataclass(frozen=True)
class Words:
    indices: list[int]
    values: list[float]


def of_document(text: str) -> Words:
    vector = _BM25.embed_document(_spaced(text))
    return Words(vector.indices, vector.values)


def of_query(text: str) -> Words:
    vector = _BM25.embed_query(_spaced(text))
    return Words(vector.indices, vector.values)


def terms(text: str) -> set[int]:
    """The stemmed words of a text, without the commonest English ones."""
    return set(_BM25.embed_query(_spaced(text)).indices)


def _spaced(text: str) -> str:
    if text.isascii():
        return text
    return _UNSPACED_RUN.sub(_split, unicodedata.normalize("NFKC", text))


def _split(run: re.Match[str]) -> str:
    """Pairs of characters, and the single ones that can be a word: 剑, or the 칼 of 칼을."""
    text = run[0]
    pairs = [text[i : i + 2] for i in range(len(text) - 1)]
    return f" {' '.join(pairs + _WHOLE_WORD.findall(text))} "
