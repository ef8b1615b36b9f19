"""What the two index adapters have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from storymark_backends.index.words import Words
from storymark_schemas.records import Range

WORDS = "words"
MEANING = "meaning"

TENANT = "story"
KEYWORDS = ("scope", "actor", "kind")
POSITION = "position"
RETURNED = ["ref", "embedded"]


@dataclass(frozen=True)
class Point:
    id: str
    payload: dict[str, Any]
    words: Words | None = None
    vector: list[float] | None = None


@dataclass(frozen=True)
class Where:
    """Points of a story; with `scope`, those that have it or else all of `or_scopes`."""

    story: str
    scope: str | None = None
    or_scopes: Sequence[str] = ()
    actors: Sequence[str] = ()
    within: Range | None = None
    kinds: Sequence[str] = ()


@dataclass(frozen=True)
class Query:
    by: Words | list[float]
    where: Where
    limit: int
    corpus: Where
    """The points among which a word counts as rare or common."""


Hits = list[tuple[dict[str, Any], float]]
"""For each point found, best first: the RETURNED fields of its payload, and its score."""


class Adapter(Protocol):
    async def upsert(self, points: Sequence[Point]) -> None: ...

    async def delete(self, story: str) -> None: ...

    async def search(self, queries: Sequence[Query]) -> list[Hits]: ...

    async def payload(self, id: str) -> dict[str, Any] | None: ...

    async def close(self) -> None: ...


def build_filter(qdrant: Any, where: Where) -> Any:
    """A filter in the types of `qdrant`: either library's, since they share these names."""

    def equals(key: str, value: str) -> Any:
        return qdrant.FieldCondition(key=key, match=qdrant.MatchValue(value=value))

    def any_of(key: str, values: Sequence[str]) -> Any:
        return qdrant.FieldCondition(key=key, match=qdrant.MatchAny(any=list(values)))

    must = [equals(TENANT, where.story)]
    if where.scope and len(where.or_scopes) > 1:
        together = qdrant.Filter(must=[equals("scope", scope) for scope in where.or_scopes])
        must.append(qdrant.Filter(should=[equals("scope", where.scope), together]))
    elif where.scope:
        must.append(any_of("scope", [where.scope, *where.or_scopes]))
    if where.actors:
        must.append(any_of("actor", where.actors))
    if where.kinds:
        must.append(any_of("kind", where.kinds))
    if where.within:
        between = getattr(qdrant, "RangeFloat", None) or qdrant.Range
        first, last = where.within
        must.append(qdrant.FieldCondition(key=POSITION, range=between(gte=first, lte=last)))
    return qdrant.Filter(must=must)
