"""All that a view remembers, a page at a time."""

import re
from collections.abc import Sequence

from storymark_backends.store import Store
from storymark_backends.store.log import no_such_story
from storymark_backends.store.views import View, past_the_head
from storymark_schemas.errors import InvalidInput
from storymark_schemas.recall import Memories
from storymark_schemas.records import BookmarkRecord, FactRecord, InsightRecord

KINDS = ["sets", "pins", "bookmark", "insight", "fact"]
BATCH = 50

_CURSOR = re.compile(rf"({'|'.join(KINDS)})\.([\w-]*)", re.ASCII)


async def view_at(store: Store, story: str, names: Sequence[str], as_of: int | None) -> View:
    opened = await store.views.open(story, names, as_of)
    if not opened.view.story:
        raise no_such_story(story)
    if as_of is not None and as_of > opened.position:
        raise past_the_head("as_of", story, opened.position)
    return opened.view


async def page(
    store: Store, story: str, names: list[str], after: str | None, limit: int, as_of: int | None
) -> Memories:
    if not (cursor := _CURSOR.fullmatch(after or f"{KINDS[0]}.")):
        raise InvalidInput("after: give the `next` of the page before.")
    view = await view_at(store, story, names, as_of)

    kinds, before, found = KINDS[KINDS.index(cursor[1]) :], cursor[2] or None, Memories()
    while kinds and limit:
        listed = await store.views.latest(view, kinds[0], min(limit, BATCH), before, as_of=as_of)
        found.bookmarks += [r for r in listed.records if isinstance(r, BookmarkRecord)]
        found.insights += [r for r in listed.records if isinstance(r, InsightRecord)]
        found.facts += [r for r in listed.records if isinstance(r, FactRecord)]
        limit -= len(listed.records)
        if not (before := listed.next):
            kinds.pop(0)
    found.next = f"{kinds[0]}.{before or ''}" if kinds else None
    return found
