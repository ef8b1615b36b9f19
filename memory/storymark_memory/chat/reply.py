"""A reply in character: recall, speak, and append what was said."""

import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from itertools import groupby

from storymark_backends.backends import Backends
from storymark_backends.store.chats import Speaker
from storymark_backends.store.log import no_such_story
from storymark_backends.store.rows import new_id
from storymark_memory import prompts, text
from storymark_memory.chat import recalling
from storymark_memory.chat.speech import own_words
from storymark_memory.render import render
from storymark_memory.search import Sought
from storymark_schemas.characters import Character
from storymark_schemas.chat import Delta, Replied, ReplyRequest
from storymark_schemas.errors import Conflict, TooMany, Unavailable
from storymark_schemas.events import Event, NewEvent
from storymark_schemas.fields import LONGEST_TEXT, fold

SCENE_SHARE = 2
"""The scene may take this many times the tokens of the memory, and so may the persona."""


async def reply(
    backends: Backends, story: str, request: ReplyRequest
) -> AsyncGenerator[Delta | Replied]:
    """Nothing is stored of a reply that is not read to its end."""
    model, store = backends.chat, backends.store
    names, id = [request.character, *request.audience], request.id or new_id()
    speaker = await store.chats.speaker(story, names, request.id)
    if speaker.taken:
        yield _stored(speaker, request)
        return
    if speaker.capped:
        raise TooMany(speaker.capped)

    query = recalling.sought(backends, request.text or (speaker.last.text if speaker.last else ""))
    async with model.going_first():
        if request.text:
            line = NewEvent(
                id=f"{id}-line",
                text=request.text,
                actor=request.actor,
                witnesses=_witnesses(request, None),
                at=request.at,
            )
            await store.log.append(story, [line])
            speaker = await store.chats.speaker(story, names)
        if not speaker.story:
            raise no_such_story(story)
        character = speaker.character or Character(name=request.character)
        messages, others = await _prompt(backends, story, request, character, query)

        written = shown = ""
        async with aclosing(model.speak(messages, speaker.story)) as speech:
            async for written in speech:
                said = own_words(written, character.name, others, whole=False)
                if more := _more(shown, said):
                    yield Delta(text=more)
                    shown = said

    if not (said := own_words(written, character.name, others, whole=True)[:LONGEST_TEXT]):
        raise Unavailable(f"The chat model {model.name} said nothing. Ask again.")
    if more := _more(shown, said):
        yield Delta(text=more)
    seen = speaker.last.seen if speaker.last and not request.text else None
    event = NewEvent.model_construct(
        id=id, text=said, actor=character.name, witnesses=_witnesses(request, seen), at=request.at
    )
    appended = await store.log.append_reply(story, event, speaker)
    yield Replied(id=id, position=appended.position, text=said)


def _more(shown: str, said: str) -> str:
    """With no tag to open it, thinking is known only at its end. The answer then starts afresh."""
    if said.startswith(shown):
        return said[len(shown) :]
    return "" if shown.startswith(said) else f"\n\n{said}"


def _stored(speaker: Speaker, request: ReplyRequest) -> Replied:
    stored, character = speaker.stored, speaker.character or Character(name=request.character)
    if not (stored and fold(stored.actor or "") in map(fold, character.names)):
        raise Conflict(f"id: {request.id!r} is the id of another entry. Give this reply a new one.")
    return Replied(id=stored.id, position=stored.position, text=stored.text)


def _witnesses(request: ReplyRequest, otherwise: list[str] | None) -> list[str] | None:
    """A reply made from what an audience knows is for them, and a whisper gets a whisper back."""
    if request.witnesses is None and not request.audience:
        return otherwise
    actor = [request.actor] if request.actor else []
    named = [request.character, *actor, *request.audience, *(request.witnesses or ())]
    return list(dict.fromkeys(named))


async def _prompt(
    backends: Backends, story: str, request: ReplyRequest, character: Character, query: Sought
) -> tuple[list[dict[str, str]], set[str]]:
    """The messages, and the names of the others who speak in them."""
    tokens, names = backends.settings.chat_memory_tokens, [request.character, *request.audience]
    recall, before_scene = await recalling.recall(backends, story, names, query)
    for event in recall.recent:
        event.text = text.clip(event.text, SCENE_SHARE * tokens)
    scene = text.take_last(recall.recent, SCENE_SHARE * tokens)
    memory = render(character.name, recall, before_scene, tokens, {e.id for e in scene})
    persona = text.clip(text.flat(character.persona), SCENE_SHARE * tokens)
    system = prompts.render("reply", name=text.flat(character.name), persona=persona, memory=memory)

    own = {fold(name) for name in character.names}
    others = {event.actor for event in scene if event.actor and fold(event.actor) not in own}
    return [*system.messages, *_turns(scene, character.name, own)], others


def _turns(scene: Sequence[Event], name: str, own: set[str]) -> list[dict[str, str]]:
    """They alternate, from the user's to the user's, as some chat templates insist."""
    turns = []
    for is_own, events in groupby(scene, lambda event: fold(event.actor or "") in own):
        lines = [text.flat(event.text) if is_own else _quoted(event) for event in events]
        turns.append({"role": "assistant" if is_own else "user", "content": "\n".join(lines)})
    if not turns or turns[0]["role"] == "assistant":
        turns.insert(0, {"role": "user", "content": "(The scene opens.)"})
    cue = f"(Answer as {text.flat(name)}, from memory. Give only the words.)"
    if turns[-1]["role"] == "assistant":
        turns.append({"role": "user", "content": cue})
    else:
        turns[-1]["content"] += f"\n{cue}"
    return turns


def _quoted(event: Event) -> str:
    """As a JSON string, which nothing inside it can end."""
    when = f"({event.at}) " if event.at else ""
    said = json.dumps(text.flat(event.text), ensure_ascii=False)
    return f"{text.flat(when + (event.actor or 'Narrator'))}: {said}"
