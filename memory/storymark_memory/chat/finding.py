"""Which chat a history belongs to. Apps send no chat id, so it is known by its lines."""

from collections.abc import Sequence
from dataclasses import dataclass

from storymark_backends.store import Store
from storymark_backends.store.chats import MOST_LINES, Chat, Line
from storymark_memory.chat.history import Said
from storymark_memory.chat.matching import Match, match
from storymark_schemas.fields import digest, fold

LAST_SIGNS = 24
DISTINCT = 60
"""Characters from which a reply is a sign by itself, for a history that is cut very short."""
SLACK, MOST_ADOPTED = 50, 100


@dataclass(frozen=True)
class Whose:
    """What the request's headers and key say."""

    story: str | None
    audience: list[str]
    prefix: str

    @property
    def scope(self) -> str:
        """Chats are looked for only among those with the same."""
        return "\n".join(map(fold, [self.prefix, self.story or "", *self.audience])) + "\n"


def signs(scope: str, said: Sequence[Said], at: int) -> list[str]:
    """What a line is looked up by: it and the line before, or the opening that it ends."""
    at %= len(said)
    line, before = said[at], said[at - 1].digest if at else ""
    found = [before + line.digest]
    if at == 1:
        found.append(f"^{before}{line.digest}")
    if not line.by_player and len(line.text) >= DISTINCT:
        found.append(f"={line.digest}")
    return [digest(scope + sign) for sign in found]


async def find(store: Store, whose: Whose, character: str, said: Sequence[Said]) -> Match | None:
    matches = await _matches(store, whose.scope, said)
    # In a named story a match may retract much, so only the model's own lines are proof.
    sure = [m for m in matches if _has_ours(m) or (not whose.story and _goes_on(m))]
    if sure or not whose.story:
        return max(sure, key=lambda found: found.rank, default=None)
    if not (adopted := await _adopt(store, whose.story, [character, *whose.audience], said)):
        return None
    last = adopted.chat.lines[-1].id
    return next((m for m in matches if m.chat.lines[-1].id == last and m.is_reroll), adopted)


async def _matches(store: Store, scope: str, said: Sequence[Said]) -> list[Match]:
    latest = range(len(said) - 1, max(len(said) - LAST_SIGNS, 1), -1)
    wanted = [sign for at in [*range(len(said))[:2], *latest] for sign in signs(scope, said, at)]
    matches = []
    for chat in await store.chats.find(wanted):
        await store.chats.load(chat, len(said) + SLACK)
        if chat.cut and all(line.digest != said[0].digest for line in chat.lines):
            await store.chats.load(chat, MOST_LINES + 1)
        matches.append(match(chat, said))
    return [found for found in matches if found.is_mostly_shared]


async def _adopt(store: Store, story: str, names: list[str], said: Sequence[Said]) -> Match | None:
    """The story's own last events as a chat, if the history goes on from them: after an import."""
    opened = await store.views.open(story, names)
    if not opened.view.story:
        return None
    within, most = (1, opened.position), min(len(said) + 1, MOST_ADOPTED)
    digests = {line.digest for line in said}
    players = {fold(line.actor) for line in said if line.by_player}
    lines = []
    for event in await store.views.events(opened.view, within, most, from_end=True):
        own, actor = Said.of(event.text, "").digest, fold(event.actor or "")
        if own in digests or actor in players or actor == fold(names[0]):
            lines.append(Line(own, "p" if actor in players else "c", event.position, event.id))
    found = match(Chat(story, opened.view.story, lines=lines), said)
    if not (found.is_mostly_shared and found.is_reroll):
        return None
    # But for a reply that is asked for again, other events are the game's, and no app's to revise.
    rerolled = found.dropped if len(found.dropped) == 1 and not found.new else []
    chat = Chat(story, opened.view.story, lines=found.shared + rerolled)
    return Match(chat, found.shared, dropped=rerolled, new=found.new)


def _has_ours(found: Match) -> bool:
    return any(line.kind == "m" for line in found.shared)


def _goes_on(found: Match) -> bool:
    """A greeting and a first line are not enough: another chat may open with the same."""
    answered = "pc" in "".join(line.kind for line in found.shared)
    return answered or (found.from_the_start and not (found.dropped or found.edited))
