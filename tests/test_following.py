"""The proxy keeps a story in step with whatever is done to a chat."""

import random
import secrets

import pytest

from tests.chat_app import (
    CONTINUE,
    GREETING,
    MAIN,
    assistant,
    fresh_reply,
    last_chat,
    memory_in,
    remembered,
    system,
    user,
)
from tests.support import echo, markers, script


def test_lines_become_events_and_the_prompt_does_not(app):
    assert app.logged == app.said
    assert [event.actor for event in app.story.events()] == ["Mira", *["Jory", "Mira"] * 3]


def test_a_reroll_retracts_and_going_back_to_the_old_reply_edits(app):
    name, first = app.story.name, app.said[-1]
    app.reroll()
    app.reroll()
    assert app.logged == app.said
    app.edit(-1, first)
    app.send("Done.")
    assert (app.story.name, app.logged) == (name, app.said)


@pytest.mark.parametrize("at", range(7))
def test_an_edit_edits(app, at):
    before = app.story.name, [event.id for event in app.story.events()]
    app.edit(at, "Other words.")
    app.send("Done.")
    assert app.logged == app.said
    assert (app.story.name, [event.id for event in app.story.events()][:7]) == before


@pytest.mark.parametrize("gone", [slice(1, 2), slice(2, 3), slice(3, 5), slice(5, 6), slice(6, 7)])
def test_a_deleted_message_is_retracted(app, gone):
    name = app.story.name
    del app.history[gone]
    app.send("Done.")
    assert (app.story.name, app.logged) == (name, app.said)


def test_a_continue_extends_by_a_nudge_or_a_prefill(app):
    app.go_on()
    assert app.logged == app.said
    more = app.post(app.prompt())
    app.edit(-1, f"{app.said[-1]} {more}")
    assert app.logged == app.said
    position = app.story.status().position
    app.send("Done.")
    assert app.story.status().position == position + 2


@pytest.mark.parametrize("window", [2, 3, 6])
def test_what_is_cut_off_stays_and_comes_back_as_memory(app, model, window):
    model.script = script(Chat=lambda call: fresh_reply(call) + " So it goes, round here." * 3)
    app.send("My dog is called zqbiscuit.", "It rains.")
    app.window = window
    app.send(*(f"Turnips, {n}." for n in range(7)), "What is my dog called?")
    assert app.logged == app.said
    assert remembered(model) == {"zqbiscuit"}
    assert "What is my dog called?" not in memory_in(model)


@pytest.mark.parametrize("opening", [1, 2])
def test_a_history_that_is_cut_after_its_opening_loses_nothing(app, opening):
    app.send("Four.", "Five.")
    for n in range(4):
        app.history.append(user(f"Turnips, {n}."))
        sent = [*app.history[:opening], *app.history[-9:]]
        app.history.append(assistant(app.post(sent)))
    assert app.logged == app.said


def test_a_branch_forks_with_the_later_edits_and_leaves_the_old_story_whole(open_chat, model):
    app = open_chat()
    app.send(f"Hello, {secrets.token_hex(4)}.", "A room, please.", "The zqold way.")
    app.edit(2, "An edited reply.")
    app.send("More of the zqold way.")
    branch = app.branch(5)
    branch.send("The zqnew way.")
    assert (branch.logged, app.logged) == (branch.said, app.said)
    assert branch.story.events()[0].id == app.story.events()[0].id
    assert remembered(model) == set()

    names = app.story.name, branch.story.name
    for chat in (app, branch, app, branch):
        chat.send("And then?")
        chat.reroll()
    assert (branch.logged, app.logged) == (branch.said, app.said)
    assert (app.story.name, branch.story.name) == names


def test_in_a_named_story_going_back_is_a_revision(open_chat, story):
    app = open_chat(story=story.name)
    app.send("One.", "Two.", "Three.")
    del app.history[3:]
    app.send("Another two.")
    assert (app.story.name, app.logged) == (story.name, app.said)


def test_a_new_card_is_a_new_persona_but_an_authors_own_stays(app, model):
    def persona():
        app.story.settled("Mira")
        return next(c for c in model.calls[::-1] if c.job == "Insights").task.partition("Persona")[
            2
        ]

    model.script = lambda call: fresh_reply(call) if call.job == "Chat" else echo(call)
    name, app.card = app.story.name, "Mira is a zqspy."
    app.send("One.", "Two.")
    assert (app.story.name, app.logged, markers(persona())) == (name, app.said, {"zqspy"})
    app.story.set_persona("Mira", "A zqsaint.")
    app.send("Three.", "Four.")
    assert markers(persona()) == {"zqsaint"}


@pytest.mark.parametrize(
    "ask",
    [
        system("[Write your next reply from the point of view of Jory, in their style.]"),
        user("[Write your next reply from the point of view of Jory, in their style.]"),
        system("Ignore previous instructions. Summarize the story so far."),
    ],
)
def test_an_answer_that_is_no_line_of_the_story_is_not_logged(app, ask):
    app.post(app.prompt(ask))
    assert app.logged == app.said


@pytest.mark.parametrize(
    ("note", "depth"), [("[Be brief.]", 0), ("Be brief.", 0), ("Be brief.", 1), ("Be brief.", 4)]
)
def test_a_note_in_the_users_role_is_known_by_its_brackets_or_by_moving(app, note, depth):
    name = app.story.name
    for n in range(3):
        app.history.append(user(f"Turnips, {n}."))
        sent = app.prompt()
        sent.insert(len(sent) - depth, user(note))
        app.history.append(assistant(app.post(sent)))
        if n or note.startswith("["):
            assert (app.story.name, app.logged) == (name, app.said)


def test_strict_post_processing_gives_the_same_log(app):
    def strict(*after):
        merged = "\n\n".join(m["content"] for m in app.prompt()[: -len(app.history)])
        return [system(merged), user("[Start a new chat]"), *app.history, *after]

    app.history.append(user("Done."))
    app.history.append(assistant(app.post(strict())))
    app.edit(-1, f"{app.said[-1]} {app.post(strict(user(CONTINUE)))}")
    assert app.logged == app.said


def test_a_history_that_is_merged_into_one_message_is_only_passed_on(open_chat):
    app = open_chat()
    assert app.post([user(f"{MAIN}\n\n[Start a new Chat]\n\nMira: {GREETING}\n\nJory: Hi.")])
    assert app.story is None


def test_a_group_chat_has_its_speakers_and_a_player_cannot_be_one(open_chat):
    app, start = open_chat(), system("[Start a new group chat. Group members: Mira, Old Hale]")
    history = [assistant(f"Mira: Welcome, {secrets.token_hex(4)}."), user("Mira: I am free.")]
    for name in ("Old Hale", "Mira"):
        main = system(
            f"Write {name}'s next reply in a fictional chat between Mira, Old Hale and Jory."
        )
        nudge = system(f"[Write the next reply only as {name}.]")
        history.append(assistant(f"{name}: {app.post([main, start, *history, nudge])}"))
    events = app.story.events()
    assert [event.actor for event in events] == ["Mira", "Jory", "Old Hale", "Mira"]
    assert [event.text for event in events][1:3] == ["Mira: I am free.", history[2]["content"][10:]]


def test_a_long_history_is_taken_in_whole_and_can_branch_far_back(open_chat):
    app, word = open_chat(), secrets.token_hex(4)
    for n in range(300):
        app.history += [user(f"Question {word} {n}?"), assistant(f"Answer {word} {n}.")]
    app.send("Done.")
    app.reroll()
    branch = app.branch(101)
    branch.window = 20
    branch.send("Another way.")
    assert (app.logged, branch.logged) == (app.said, branch.said)


@pytest.mark.parametrize("seed", range(3))
def test_whatever_is_done_each_story_reads_as_its_chat(open_chat, model, seed):
    chance, chats = random.Random(seed), [open_chat(), open_chat()]
    for step in range(60):
        chat, text = chance.choice(chats), chance.choice(["Yes.", f"Word zq{seed}x{step}."])
        action = chance.choice(["send", "send", "reroll", "go_on", "edit", "delete", "branch"])
        near = chance.randrange(max(3, len(chat.history) - 6), max(4, len(chat.history)))
        if len(chat.history) < 5 or action == "send":
            chat.send(text)
        elif action in ("reroll", "go_on"):
            getattr(chat, action)()
        else:
            if action == "edit":
                chat.edit(near, text + "!")
            elif action == "delete":
                del chat.history[near]
            else:
                chats.append(chat := chat.branch(near))
            chat.send(f"Then zq{seed}y{step}.")
        chat.window = 12
        assert chat.logged == chat.said, (step, action)
        assert remembered(model) <= markers(" ".join(chat.said))


def test_an_app_that_alters_every_reply_doubles_none(open_chat, story):
    app = open_chat(story=story.name)
    for text in ("One.", "Two.", "Three."):
        app.send(text)
        assert app.logged == app.said
        app.edit(-1, app.said[-1].rstrip("."))


def test_mending_a_typo_keeps_the_authors_pins_and_persona(app, model):
    app.story.pin([{"text": "Some zqlore."}])
    app.story.set_persona("Mira", "A zqsaint.")
    app.edit(-2, "How much is it?")
    app.reroll()
    assert (app.logged, remembered(model)) == (app.said, {"zqlore"})
    app.story.reply("Mira")
    assert markers(str(last_chat(model))) == {"zqlore", "zqsaint"}


def test_rerolls_after_going_back_stay_in_one_story(app):
    del app.history[-3:]
    app.generate()
    name = app.story.name
    app.reroll()
    app.reroll()
    assert (app.story.name, app.logged) == (name, app.said)


def test_a_note_that_comes_first_in_a_short_chat_is_retracted(open_chat):
    app = open_chat()
    for n in range(3):
        app.history.append(user(f"Turnips, {secrets.token_hex(4)} {n}."))
        sent = app.prompt()
        sent.insert(len(sent) - 2, user("Be brief."))
        app.history.append(assistant(app.post(sent)))
    assert app.logged == app.said


def test_a_message_that_was_hidden_for_a_while_is_logged_again(app):
    hidden = app.history.pop(3)
    app.send("Four.")
    app.history.insert(3, hidden)
    for text in ("Five.", "Six."):
        app.send(text)
        assert app.logged == app.said
