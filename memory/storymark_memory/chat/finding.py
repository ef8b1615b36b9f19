"""Which chat a history belongs to. Apps send no chat id, so it is known by its lines."""

from collections.abc import Sequence
from dataclasses import dataclass

from storymark_backends.store import Store
from storymark_backends.store.chats import MOST_LINES, REPLY_SIGN, Chat, Line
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
    kind = "" if line.by_player or not at else REPLY_SIGN
    found = [kind + digest(scope + before + line.digest)]
    if at == 1:
        found.append(digest(f"{scope}^{before}{line.digest}"))
    if not line.by_player and len(line.text) >= DISTINCT:
        found.append(REPLY_SIGN + digest(f"{scope}={line.digest}"))
    return found


async def find(
    store: Store, whose: Whose, character: str, said: list[Said]
) -> tuple[Match | None, list[Said]]:
    """With it, the history without any line that would bring erased text back."""
    chats, vouched = await _candidates(store, whose.scope, said)
    while said:
        found = _surest([match(chat, said) for chat in chats], whose, vouched)
        if whose.story and not found:
            found = await _adopt(store, whose.story, [character, *whose.audience], said, chats)
        written = [*found.new, *(now for _, now in found.edited)] if found else said
        if not (erased := await store.chats.erased(chats, {line.digest for line in written})):
            return found, said
        gone = {id(line) for line in written if line.digest in erased}
        said = [line for line in said if id(line) not in gone]
    return None, said


async def _candidates(store: Store, scope: str, said: list[Said]) -> tuple[list[Chat], bool]:
    latest = range(len(said) - 1, max(len(said) - LAST_SIGNS, 1), -1)
    wanted = [sign for at in [*range(len(said))[:2], *latest] for sign in signs(scope, said, at)]
    chats, vouched = await store.chats.find(wanted)
    for chat in chats:
        await store.chats.load(chat, len(said) + SLACK)
        if chat.cut and all(line.digest != said[0].digest for line in chat.lines):
            await store.chats.load(chat, MOST_LINES + 1)
    return chats, vouched


def _surest(matches: list[Match], whose: Whose, vouched: bool) -> Match | None:
    """A history is `vouched` for if it holds a reply that only one chat has had."""

    def is_sure(found: Match) -> bool:
        kinds = "".join(line.kind for line in found.shared)
        if not found.is_mostly_shared:
            return False
        if whose.story:  # A match may retract much here, so it takes a reply of the model's own.
            altered = found.is_reroll and found.new and not found.new[0].by_player
            return "m" in kinds or bool(altered and "p" in kinds)
        if not (found.from_the_start or vouched):  # What is cut off may be another's secret.
            return False
        # A greeting and a first line are not enough: another chat may open with the same.
        only_adds = found.from_the_start and not (found.dropped or found.edited)
        return "m" in kinds or "pc" in kinds or only_adds

    return max(filter(is_sure, matches), key=lambda found: found.rank, default=None)


async def _adopt(
    store: Store, story: str, names: list[str], said: list[Said], chats: list[Chat]
) -> Match | None:
    """The story's own last events as a chat, if the history goes on from them.

    They may have been imported or forked, or be a first line whose reply is asked for again.
    """
    opened = await store.views.open(story, names)
    if not opened.view.story:
        return None
    within, most = (1, opened.position), min(len(said) + 3, MOST_ADOPTED)
    digests = {line.digest for line in said}
    players = {fold(line.actor) for line in said if line.by_player}
    lines = []
    for event in await store.views.events(opened.view, within, most, from_end=True):
        own, actor = Said.of(event.text, "").digest, fold(event.actor or "")
        if own in digests or actor in players or actor == fold(names[0]):
            lines.append(Line(own, "p" if actor in players else "c", event.position, event.id))
    found = match(Chat(story, opened.view.story, lines=lines), said)
    # An app that sends only its newest line may well send "yes" twice.
    repeated = len(said) == 1 and found.dropped and sum(ln.kind == "p" for ln in lines) > 1
    if repeated or not (found.is_mostly_shared and found.is_reroll):
        return None
    # But for a reply that is asked for again, other events are the game's, and no app's to revise.
    rerolled = found.dropped if len(found.dropped) == 1 and not found.new else []
    kept = found.shared + rerolled
    for chat in chats:
        if any(line.id == kept[-1].id for line in chat.lines[-2:]):
            return match(chat, said)
    return Match(
        Chat(story, opened.view.story, lines=kept), found.shared, dropped=rerolled, new=found.new
    )
