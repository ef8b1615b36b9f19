"""Rules 2 and 3: a recall never waits for a model, and nobody pays who does not ask."""

import threading

import pytest

from tests.support import Story, echo, filler, proposing, script, until

QUESTION = "Where is the amulet?"


def test_appending_ten_thousand_events_calls_no_model_and_leaves_no_work(story, model, client):
    story.set_persona("Mira", "Kind.")
    story.declare("Mira", QUESTION)
    story.extend(filler(10_000))
    assert client.health().due == 0
    assert story.status().unembedded == 10_002
    assert model.calls == []


def test_the_same_recall_again_buys_nothing_even_with_a_backlog(story, model):
    story.set_persona("Mira", "Kind.")
    story.extend([*filler(600), {"text": "The zqamulet is in the well."}])
    story.settled("Mira", "Where is the zqamulet?")
    status = story.status()
    assert 0 < status.views[0].covered < 601
    assert status.spend.calls == len(model.calls)
    assert status.spend.input_tokens == sum(call.tokens for call in model.calls)

    model.calls.clear()
    assert not story.recall("Mira", "Where is the zqamulet?").pending
    assert not story.recall("Mira").pending
    assert model.calls == []


def test_the_same_query_again_buys_nothing_when_its_bookmark_has_left_the_focus(story, model):
    model.script = script(Proposal=proposing(QUESTION))
    story.say("The amulet is in the well.")
    story.settled("Mira")
    model.script = script()
    story.say("The amulet is in the mill.")
    assert story.settled("Mira", "amulet").bookmarks[0].answer == "The amulet is in the mill."
    assert not story.recall("Mira", "amulet").pending


def test_a_recall_that_waits_buys_one_pass_however_much_happens_meanwhile(story, model):
    model.script = script(Facts=lambda call: story.say("More.") and {"facts": []})
    story.say("Hello.")
    assert story.settled("Mira").behind == 1
    assert [call.job for call in model.calls] == ["Proposal", "Facts"]


def test_an_event_outside_the_view_buys_nothing(story, model):
    story.say("Hello.")
    story.settled("Mira")
    model.calls.clear()
    story.say("Psst.", "Tom", ["Ada"])
    story.settled("Mira")
    assert model.calls == []


def test_a_known_state_bookmark_reads_only_what_is_new(story, model):
    model.script = script()
    story.declare("Mira", QUESTION)
    story.extend([{"text": "The amulet is in the well."}, *filler(40)])
    synced_to = story.bookmark("Mira", QUESTION).synced_to

    # A new bookmark, which has all to read, must not drag the known one back with it.
    model.script = script(Proposal=proposing("What is on the cart?"))
    model.calls.clear()
    story.extend(filler(20, 40))
    bookmark = story.bookmark("Mira", QUESTION)
    [call] = [call for call in model.calls if QUESTION in call.questions]
    assert list(call.lines) == list(range(synced_to + 1, synced_to + 21))
    assert (bookmark.answer, bookmark.synced_to) == ("The amulet is in the well.", synced_to + 20)


@pytest.mark.heavy
def test_a_new_bookmark_costs_the_same_in_a_story_ten_times_as_long(client, model, raw_redis):
    model.script = script()
    tokens = []
    for size in (10_000, 100_000):
        story = Story(client, f"long {size}")
        story.extend(
            [*filler(7), {"text": "Tom hides the amulet in the well."}, *filler(size - 8, 7)]
        )
        story.declare("Mira", QUESTION)
        model.calls.clear()
        story.recall("Mira")
        until(lambda: not client.health().due)
        raw_redis.delete("storymark:due:embed")  # Minutes of work that this test has no use for.
        raw_redis.delete("storymark:leases")

        calls = [call for call in model.calls if QUESTION in call.questions]
        assert any("Tom hides the amulet in the well." in call.task for call in calls)
        tokens.append((sum(c.tokens for c in calls), sum(c.tokens for c in model.calls)))
    (small, small_pass), (large, large_pass) = tokens
    assert large <= 1.5 * small
    assert large_pass <= 1.5 * small_pass


def test_a_model_that_hangs_holds_up_neither_recall_nor_indexing(story, model):
    release = threading.Event()
    model.script = lambda call: release.wait() and echo(call)
    try:
        story.say("The zqkey is in the well.")
        for name in "ABCDEF":  # More than the worker has slots for.
            story.recall(name)
        until(lambda: len(model.calls) == 4)

        story.say("A hound barks.")
        until(lambda: story.recall("A") and story.status().unembedded == 0)
        recall = story.recall("A", "dog", wait=0.05)
        assert recall.quotes[0].text == "A hound barks."
        assert (recall.pending, recall.behind, recall.facts) == (True, 2, [])
    finally:
        release.set()
    assert story.settled("A").facts
