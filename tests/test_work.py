"""Whose pass comes next, and what may be spent on it."""

import json
import threading

import pytest

from storymark_backends.logs import configure_logs
from storymark_memory import recall as recalling
from tests.support import Story, calls, echo, filler, markers, script, until
from tests.test_providers import completion


def read_for_facts(model):
    return [marker for call in calls(model, "Facts") for marker in sorted(markers(call.task))]


def held_up(story, model):
    """Until the event that this returns is set, a worker with one slot is busy."""
    release = threading.Event()
    model.script = lambda call: release.wait() and script()(call)
    story.say("Rain.")
    story.recall("Mira")
    until(lambda: model.calls)
    return release


def told(story, name):
    other = Story(story.client, name)
    other.say(f"This is zq{name}.")
    return other


def test_a_live_recall_goes_before_backlogs_and_they_still_move(deploy, own_model):
    with deploy(passes_at_once=1) as story:
        release = held_up(story, own_model)
        for n in range(6):
            told(story, f"old{n}").sync("Mira")
        for n in range(6):
            told(story, f"live{n}").recall("Mira")
        (lifted := told(story, "lifted")).sync("Mira")
        lifted.recall("Mira")
        release.set()
        until(lambda: not story.client.health().due)
    order = read_for_facts(own_model)
    # One turn in four, and which of the four depends on how often the worker has polled.
    assert sum(marker.startswith("zqold") for marker in order[:8]) == 2
    assert "zqlifted" in order[:10]


def test_a_story_with_many_views_takes_turns_with_the_rest(deploy, own_model):
    with deploy(passes_at_once=1) as story:
        release = held_up(story, own_model)
        huge = told(story, "huge")
        for n in range(20):
            huge.recall("Mira", audience=f"Player {n}")
        told(story, "small").recall("Mira")
        release.set()
        until(lambda: not story.client.health().due)
    assert read_for_facts(own_model).index("zqsmall") <= 1


def test_calls_at_once_are_limited_across_workers(deploy, own_model):
    release = threading.Event()
    own_model.script = lambda call: release.wait() and echo(call)
    with deploy(calls_at_once=5) as story, deploy(calls_at_once=5):
        for n in range(8):
            told(story, f"s{n}").recall("Mira")
        until(lambda: len(own_model.calls) == 5)
        assert told(story, "last").recall("Mira", wait=0.3).pending
        health = story.client.health()
        assert (health.workers, health.running, health.ready, len(own_model.calls)) == (2, 5, 4, 5)
        release.set()
        until(lambda: not story.client.health().due)


def test_recalls_buy_one_pass_in_an_interval_but_a_sync_is_not_held_back(
    deploy, own_model, empty_redis
):
    with deploy(pass_interval=600, chunk_tokens=200) as story:
        story.extend(filler(100))
        story.sync("Mira")
        until(lambda: not story.client.health().due)
        assert story.status().views[0].covered == 100
        own_model.calls.clear()
        for n in range(3):
            story.say(f"Line zq{n}.")
            assert story.recall("Mira", wait=0.1).pending
        assert own_model.calls == []

        [job] = empty_redis.zrange("storymark:due:pass", 0, -1)
        empty_redis.zincrby("storymark:due:pass", -600_000, job)
        story.settled("Mira")
        assert (len(calls(own_model, "Facts")), read_for_facts(own_model)) == (
            1,
            ["zq0", "zq1", "zq2"],
        )


@pytest.mark.parametrize("cap", ["story_tokens_per_day", "tokens_per_day"])
def test_at_a_cap_recall_goes_on_and_says_so_and_a_higher_one_resumes_the_work(
    deploy, own_model, empty_redis, cap
):
    # A server that reports no usage must not slip past the cap.
    own_model.script = lambda call: completion(json.dumps(echo(call)))
    with deploy(**{cap: 100}) as story:
        story.say("The key is in the zqwell.")
        recall = story.recall("Mira", "key", wait=600)
        assert f"STORYMARK_{cap.upper()}" in recall.degraded
        assert (recall.pending, "zqwell" in recall.prompt, len(own_model.calls)) == (True, True, 1)
        assert story.status().tokens_today == story.client.health().tokens_today > 100
        assert 0 < empty_redis.ttl("storymark:spent") <= 86_400

        other = told(story, "other")
        other.recall("Mira", wait=600)
        assert len(own_model.calls) == 1 + (cap == "story_tokens_per_day")
    with deploy() as story:
        recall = story.settled("Mira")
        assert (bool(recall.facts), recall.degraded) == (True, None)


def test_what_is_set_aside_gets_one_last_try_once_the_model_works_and_no_more(deploy, own_model):
    own_model.script = script(Facts=lambda call: "No." if "zqcurse" in call.task else echo(call))
    with deploy() as story:
        curse = story.say("A zqcurse!")
        story.extend(filler(2))
        for n in range(4):
            story.settled("Mira")
            story.retract(story.say("A reroll."))
            story.say(f"Line {n}.")
        assert read_for_facts(own_model).count("zqcurse") == 4
        story.edit(curse, text="A zqblessing!")
        assert "A zqblessing!" in [fact.text for fact in story.settled("Mira", "zqblessing").facts]
        assert story.client.health().set_aside == 0


def test_replies_that_edits_overtake_use_up_no_tries(deploy, own_model):
    with deploy() as story:

        def overtaken(call):
            if (tries := len(calls(own_model, "Facts"))) <= 8:
                story.edit("line", text=f"Take zq{tries}.")
            return echo(call)

        own_model.script = script(Facts=overtaken)
        story.say("Take one.", id="line")
        assert "Take zq8." in [fact.text for fact in story.settled("Mira").facts]


def test_a_deleted_story_leaves_nothing_set_aside(deploy, own_model):
    own_model.script = lambda call: "Rubbish."
    with deploy() as story:
        story.say("Rain.")
        story.settled("Mira")
        assert story.client.health().set_aside == 1
        story.delete()
        assert (story.client.health().set_aside, story.client.retry()) == (0, 0)


def test_a_pass_that_always_meets_a_fault_is_set_aside(deploy, empty_redis, monkeypatch, capfd):
    async def broken(*_):
        raise KeyError("zq" + "rain")

    monkeypatch.setattr("storymark_workers.worker.run_pass", broken)
    configure_logs()
    with deploy() as story:
        story.say("Rain.")
        story.recall("Mira")
        [job] = empty_redis.zrange("storymark:due:pass", 0, -1)

        def hurried():
            if not empty_redis.hexists("storymark:leases", job):
                empty_redis.zadd("storymark:due:pass", {job: 1}, xx=True, lt=True)
            return story.status().views[0].set_aside

        assert until(hurried)[0].step == "pass"
        monkeypatch.undo()
        assert story.retry() == 1
        assert story.settled("Mira").facts
    logged = capfd.readouterr().err
    assert ("KeyError" in logged, "zqrain" in logged) == (True, False)


def test_a_wait_goes_on_if_work_is_open_again_by_the_last_read(deploy, own_model, monkeypatch):
    settle, release, waits = recalling._settle, threading.Event(), []

    async def too_soon_at_first(*arguments):
        waits.append(arguments)
        if len(waits) > 1:
            release.set()
            await settle(*arguments)

    monkeypatch.setattr(recalling, "_settle", too_soon_at_first)
    own_model.script = lambda call: release.wait(10) and echo(call)
    with deploy() as story:
        story.say("The zqkey is in the well.")
        assert story.settled("Mira").facts
