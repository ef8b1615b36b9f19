"""What the two index adapters have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from storymark_backends.index.words import Words
from storymark_backends.store.views import Branch, Segment
from storymark_schemas.records import Range

WORDS = "words"
MEANING = "meaning"

TENANT = "family"
KEYWORDS = ("story", "scope", "actor", "kind")
INTEGERS = ("position", "born", "number", "until")
RETURNED = ["ref", "embedded"]


@dataclass(frozen=True)
class Point:
    id: str
    payload: dict[str, Any]
    words: Words | None = None
    vector: list[float] | None = None


@dataclass(frozen=True)
class Where:
    """Points of a family; with `scopes`, those that have any of them, or all of `or_scopes`."""

    family: str
    branch: Branch = None
    scopes: Sequence[str] = ()
    or_scopes: Sequence[str] = ()
    actors: Sequence[str] = ()
    within: Range | None = None
    kinds: Sequence[str] = ()
    beyond: tuple[str, int] | None = None
    """One story's points that were born after a position."""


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

    async def delete(self, where: Where) -> None: ...

    async def delete_points(self, ids: Sequence[str]) -> None: ...

    async def search(self, queries: Sequence[Query]) -> list[Hits]: ...

    async def payload(self, id: str) -> dict[str, Any] | None: ...

    async def mend(self, *, replace: bool) -> None:
        """Start an empty index if this one is lost; or, with `replace`, is another embedder's."""

    async def close(self) -> None: ...


def build_filter(qdrant: Any, where: Where) -> Any:
    """A filter in the types of `qdrant`: either library's, since they share these names."""

    def equals(key: str, value: str) -> Any:
        return qdrant.FieldCondition(key=key, match=qdrant.MatchValue(value=value))

    def any_of(key: str, values: Sequence[str]) -> Any:
        return qdrant.FieldCondition(key=key, match=qdrant.MatchAny(any=list(values)))

    def between(key: str, first: int | None, last: int | None) -> Any:
        kind = getattr(qdrant, "RangeFloat", None) or qdrant.Range
        return qdrant.FieldCondition(key=key, range=kind(gte=first, lte=last))

    def seen_of(segment: Segment) -> Any:
        story, head, records = segment
        return qdrant.Filter(
            must=[equals("story", story), between("born", 0, head), between("number", 0, records)],
            must_not=[between("until", 0, head)],
        )

    must = [equals(TENANT, where.family)]
    if where.branch:
        cut, whole = where.branch.cut, where.branch.whole
        parts = [*map(seen_of, cut), *([any_of("story", whole)] if whole else [])]
        must.append(parts[0] if len(parts) == 1 else qdrant.Filter(should=parts))
    if where.scopes and len(where.or_scopes) > 1:
        together = qdrant.Filter(must=[equals("scope", scope) for scope in where.or_scopes])
        must.append(qdrant.Filter(should=[any_of("scope", where.scopes), together]))
    elif where.scopes:
        must.append(any_of("scope", [*where.scopes, *where.or_scopes]))
    if where.actors:
        must.append(any_of("actor", where.actors))
    if where.kinds:
        must.append(any_of("kind", where.kinds))
    if where.within:
        must.append(between("position", *where.within))
    if where.beyond:
        must += [equals("story", where.beyond[0]), between("born", where.beyond[1] + 1, None)]
    return qdrant.Filter(must=must)
