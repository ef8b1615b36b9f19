"""Keeping a story in step with the history that a chat app sends, and with the model's answers."""

import secrets
from contextlib import suppress

from storymark_backends.backends import Backends
from storymark_backends.store import Store
from storymark_backends.store.chats import Change, Chat, ChatMoved, Kind, Line, New
from storymark_memory.chat import finding, recalling
from storymark_memory.chat.finding import Whose
from storymark_memory.chat.history import History, Said
from storymark_memory.chat.matching import Match, pair
from storymark_memory.render import render
from storymark_schemas.characters import NewPersona
from storymark_schemas.chat import without_thinking
from storymark_schemas.errors import Conflict, InvalidInput
from storymark_schemas.events import NewEvent
from storymark_schemas.fields import LONGEST_TEXT
from storymark_schemas.stories import Fork

TRIES = 3
LONGEST_CARD = 4000
FROM_CARD = "From the chat app's card:\n"
"""How a persona starts that the next card may replace. An author's own is left alone."""


class Turn:
    """One request of a chat app."""

    chat: Chat

    def __init__(self, backends: Backends, whose: Whose, history: History) -> None:
        self._backends, self._store = backends, backends.store
        self._whose, self._history = whose, history
        self._names = [history.character, *whose.audience]
        self._sent: set[str] = set()
        self._query = recalling.sought(backends, history.said[-1].text)
        # In a story of its own everyone is in the chat. A named one may hold other people.
        present = dict.fromkeys([*self._names, *(said.actor for said in history.said)])
        self._witnesses = list(present) if whose.story else None

    async def follow(self) -> bool:
        """Afterwards, the chat's story reads as the history does. False if all of it is erased."""
        for _ in range(TRIES - 1):
            with suppress(ChatMoved):
                return await self._follow()
        return await self._follow()

    async def memory(self) -> str:
        """What the character remembers that the app has not sent."""
        places = {line.place for line in self.chat.lines if line.id in self._sent}
        recall, before_scene = await recalling.recall(
            self._backends, self.chat.story, self._names, self._query, places
        )
        tokens = self._backends.settings.chat_memory_tokens
        return render(self._names[0], recall, before_scene, tokens, self._sent)

    async def keep(self, answer: str) -> None:
        """Log a whole answer, unless a later request has overtaken it."""
        history, text = self._history, without_thinking(answer)
        if not text.strip() or history.task == "aside":
            return
        with suppress(ChatMoved):
            if history.task == "continue":
                await self._extend(text)
            else:
                said = Said.of(
                    text.lstrip().removeprefix(f"{history.character}: "), history.character
                )
                new = self._new([*history.said[-2:], said], -1, "m")
                await self._store.chats.follow(self.chat, new=[new] if said.text else [])

    async def take_card(self) -> None:
        """Insights need a persona, and the card is the only one that a chat app has."""
        story, name, card = self.chat.story, self._names[0], self._history.card
        if self._whose.audience:  # One player's prompt must not reach another's.
            return
        speaker = await self._store.chats.speaker(story, [name])
        now = speaker.character.persona if speaker.character else ""
        # Lore comes and goes with the scene. What has stayed longest, the card, goes first.
        parts = sorted(card, key=lambda part: (part[:100] not in now, now.find(part[:100])))
        persona = (FROM_CARD + "\n\n".join(parts)[:LONGEST_CARD]).strip()
        is_ours = not now or now.startswith(FROM_CARD)
        if card and is_ours and persona != now and speaker.story == self.chat.story_id:
            with suppress(Conflict):  # The name is an alias, or a group.
                await self._store.log.set_persona(story, name, NewPersona(persona=persona))

    async def _follow(self) -> bool:
        store, whose, history = self._store, self._whose, self._history
        found, said = await finding.find(store, whose, history.character, history.said)
        if not said:
            return False
        found = found or Match(Chat(whose.story or self._new_name()), new=said)
        chat, changes = found.chat, list[Change]()
        # Without a name, dropping the player's lines may as well be a branch: both are kept.
        if not (whose.story or found.is_reroll):
            with suppress(InvalidInput):  # At the limit on nesting, it is a revision after all.
                chat, changes = await _fork(store, found, self._new_name())
                found.dropped = []

        replaced, dropped = pair(found.dropped, found.new)
        edits = [*found.edited, *replaced]
        changes += [self._edit(line, now) for line, now in edits]
        changes += [Change.retraction(line) for line in [*found.deleted, *dropped]]
        changes += [Change.retraction(line, "i") for line in found.moved]
        places = {id(line): at for at, line in enumerate(said)}
        new = [self._new(said, places[id(line)]) for line in found.new[len(replaced) :]]
        signed = [places[id(now)] for _, now in edits]
        if chat is not found.chat and not new and said[-1].by_player:
            signed.append(-1)  # Or a reroll would find only the parent, and fork again.
        signs = [sign for at in signed for sign in finding.signs(whose.scope, said, at)]
        await store.chats.follow(chat, changes, new, signs)

        self.chat = chat
        added = chat.lines[len(chat.lines) - len(new) :]
        self._sent = {line.id for line in [*found.shared, *(line for line, _ in edits), *added]}
        return True

    async def _extend(self, more: str) -> None:
        last = self._history.said[-1]
        live = (line for line in self.chat.lines[::-1] if line.kind not in "ix")
        if not (line := next(live, None)) or line.digest != last.digest:
            return
        more = more.removeprefix(last.text)  # Some servers answer with the whole line.
        joint = " " * (more[:1].isalnum() and last.text[-1].isascii())
        said = Said.of(last.text + joint + more, last.actor, by_player=last.by_player)
        signs = finding.signs(self._whose.scope, [*self._history.said[-3:-1], said], -1)
        await self._store.chats.follow(self.chat, [self._edit(line, said)], signs=signs)

    def _edit(self, line: Line, said: Said) -> Change:
        return Change(line, line._replace(digest=said.digest), self._event(said))

    def _new(self, history: list[Said], at: int, kind: Kind = "c") -> New:
        said, signs = history[at], finding.signs(self._whose.scope, history, at)
        return New(said.digest, "p" if said.by_player else kind, self._event(said), signs)

    def _event(self, said: Said) -> NewEvent:
        text = said.text[:LONGEST_TEXT]
        return NewEvent.model_construct(text=text, actor=said.actor, witnesses=self._witnesses)

    def _new_name(self) -> str:
        name = self._history.character.replace("/", " ")[:40].strip()
        return f"{self._whose.prefix}{name} {secrets.token_hex(4)}"


async def _fork(store: Store, found: Match, name: str) -> tuple[Chat, list[Change]]:
    """A chat in a fork at the last shared line, and what the fork must then retract.

    It also takes later revisions of shared lines, and what an author has since pinned or said of a
    character; but not the lines that came between.
    """
    parent, last = found.chat, found.shared[-1].place
    at = position = last
    later: list[Line] = []
    async for entries in store.log.as_logged(parent.story, last):
        for entry in entries:
            position += 1
            if "kind" not in entry:
                later.append(Line("", "p", position, entry["id"]))
            elif entry.get("target", 0) <= last and FROM_CARD not in entry.get("persona", ""):
                at = position
    await store.stories.fork(parent.story, Fork(into=name, at=at))
    chat = Chat(name, lines=[line for line in parent.lines if line.place <= last])
    return chat, [Change.retraction(line) for line in later if line.place < at]
