"""Whose memory a chat has, and what must stay out of it."""

import secrets

import pytest

from tests.chat_app import (
    last_chat,
    remembered,
    system,
    user,
)
from tests.support import markers, script, until


def test_chats_with_the_same_opening_and_the_same_replies_stay_apart(open_chat, model):
    model.script = script(
        Chat="I am sorry, but I cannot go on with that. Shall we speak of the weather?"
    )
    chats = [open_chat() for _ in range(3)]
    for text in ("Hi.", "My secret is zq{}.", "Hi.", "Go on.", "What is my secret?"):
        for n, chat in enumerate(chats):
            chat.send(text.format(n))
            assert remembered(model) <= {f"zq{n}"}
    assert [chat.logged for chat in chats] == [chat.said for chat in chats]


def test_a_new_chat_in_a_named_story_adds_to_it_and_remembers(open_chat, story, model):
    first, second = open_chat(story=story.name), open_chat(story=story.name)
    first.send("My dog is called zqbiscuit.", "It rains.")
    second.send("What is my dog called?")
    assert second.logged == first.said + second.said
    assert remembered(model) == {"zqbiscuit"}
    assert story.recall("Hale").prompt == ""


def test_an_app_that_sends_no_history_only_adds(open_chat, story, model):
    app, said = open_chat(story=story.name, character="Mira", audience="Jory"), []
    story.say("I owe zqgold.", "Hale", ["Mira"])
    for text in ("Yes.", "My dog is called zqbiscuit.", "Yes.", "What is my dog called?"):
        said += [text, app.post([system("You keep an inn."), user(text)])]
    assert app.logged[1:] == said
    assert remembered(model) == {"zqbiscuit"}
    assert story.events()[1].actor == "Jory"


def test_a_chat_goes_on_in_a_story_that_was_forked_or_imported(open_chat, story):
    app = open_chat(story=story.name)
    app.send("One.", "Two.")
    story.say("Thunder.")
    moved = open_chat(story=story.branch("saved").name)
    moved.history = app.history.copy()
    moved.history.append(user("Three."))
    moved.generate()
    moved.reroll()
    assert moved.logged == [*app.said, "Thunder.", *moved.said[-2:]]


def test_what_an_author_has_changed_or_erased_is_not_undone_by_the_app(app):
    events = app.story.events()
    app.story.edit(events[1].id, text="The author's words.")
    app.story.erase(events[3].id)
    app.edit(3, "The same line, edited.")
    app.send("Done.")
    assert app.logged == [app.said[0], "The author's words.", app.said[2], *app.said[4:]]


def test_deleting_a_story_frees_its_chats_and_the_app_starts_another(app, raw_redis):
    signs = raw_redis.hlen("storymark:signs")
    app.story.delete()
    until(lambda: not app.client.health().wiping)
    assert raw_redis.hlen("storymark:signs") <= signs - len(app.history)
    app.send("Done.")
    assert app.logged == app.said


@pytest.mark.parametrize("reply", ["Any time!", "I am sorry, but I cannot go on with that. " * 2])
def test_short_histories_that_end_alike_stay_apart(open_chat, model, reply):
    chats, thanks = [open_chat(), open_chat()], f"Cheers, {secrets.token_hex(4)}."
    for n, chat in enumerate(chats):
        chat.window = 3
        chat.send(f"My secret is zq{n}.", "Rain.")
    model.script = script(Chat=reply)
    for text in (thanks, "What is my secret?"):
        for n, chat in enumerate(chats):
            chat.send(text)
            assert remembered(model) <= {f"zq{n}"}


def test_a_line_alone_is_a_reroll_only_at_the_start(open_chat, story):
    app = open_chat(story=story.name)
    said = [[text, app.post([user(text)])] for text in ("Hello.", "Hello.", "Yes.", "Yes.")]
    assert app.logged == [line for exchange in said[1:] for line in exchange]


def test_one_players_prompt_is_no_persona_for_another(open_chat, story, model):
    app = open_chat(story=story.name, audience="Jory")
    app.card = "Jory has told Mira of his zqgold."
    app.send("Hello.")
    story.reply("Mira", "Who has gold?", actor="Tam", audience="Tam")
    assert markers(str(last_chat(model))) == set()


def erased(app, at):
    text = app.said[at]
    app.story.erase(app.story.events()[at].id)
    return text


def test_an_erased_reply_does_not_come_back_with_its_swipe(app):
    text = erased(app, -1)
    app.reroll()
    app.edit(-1, text)
    app.send("Done.")
    assert app.logged == [line for line in app.said if line != text]


def test_an_erased_line_does_not_come_back_in_a_fork(app):
    text = erased(app, -2)
    del app.history[-3]
    for _ in range(2):
        app.reroll()
        assert text not in app.logged


def test_an_erased_first_line_does_not_come_back_in_a_new_story(open_chat):
    app = open_chat()
    app.send(f"My name is {secrets.token_hex(4)}.")
    text = erased(app, 1)
    app.reroll()
    assert text not in app.logged
