"""Deployments of their own, where parts are missing, killed or restarted."""

import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest
import redis

from benchmarks.fleet import fleet, patiently
from storymark import Client, Unavailable
from storymark.launcher.background import STORYMARK, background
from storymark.launcher.children import child
from storymark.launcher.redis_server import embedded_redis
from tests.support import Story, echo, filler, in_redis, markers, settings_for, until

STORIES = "storymark:[sf][ta]*:*"  # Stories and families.


@contextmanager
def served(settings, command="serve"):
    with background(settings, command) as server, Client(server.url) as client:
        story = Story(client, "inn")
        story.process = psutil.Process(server.child.process.pid)
        yield story


@contextmanager
def worker(settings, number=0):
    log = settings.data_dir / f"worker-{number}.log"
    with child("worker", [*STORYMARK, "worker"], settings.environment(), log) as started:
        try:
            yield started
        except AssertionError as error:
            error.add_note(f"The worker's status: {started.process.poll()}\n{log.read_text()}")
            raise


def gone(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def test_with_no_model_recall_serves_quotes_and_says_how_to_get_more(tmp_path, own_model):
    with served(settings_for(tmp_path)) as story:
        story.extend([{"text": "The key is in the well."}, *filler(20)])
        recall = story.settled("Mira", "key")
        assert "The key is in the well." in recall.prompt
        assert "STORYMARK_MODEL=local" in recall.degraded
    with served(settings_for(tmp_path, own_model)) as story:
        recall = story.settled("Mira", "key")
        assert (recall.facts[0].text, recall.degraded) == ("The key is in the well.", None)


def test_a_small_model_is_not_asked_about_what_the_lines_never_mention(tmp_path, own_model):
    with served(settings_for(tmp_path, own_model, mentions_only=True)) as story:
        story.say("The key is in the well.")
        for question in ("Where is the key?", "What is the password?"):
            story.declare("Mira", question)
        assert [bookmark.synced_to for bookmark in story.settled("Mira").bookmarks] == [1, 1]
    assert [q for call in own_model.calls for q in call.questions] == ["Where is the key?"]


def test_work_waits_for_a_worker_and_outlives_a_lost_message(tmp_path, own_model):
    settings = settings_for(tmp_path, own_model)
    with served(settings, "api") as story, embedded_redis(settings) as url:
        story.say("The key is in the well.")
        recall = story.recall("Mira")
        assert recall.pending
        assert "storymark worker" in recall.degraded
        assert story.status().views[0].waiting >= 0
        until(lambda: redis.Redis.from_url(url).delete("storymark:celery:celery"))
        with worker(settings):
            assert story.settled("Mira").facts
            assert story.status().views[0].waiting is None


def test_a_killed_worker_costs_only_the_step_that_it_was_in(tmp_path, own_model):
    settings = settings_for(tmp_path, own_model, lease_seconds=1)
    release = threading.Event()
    own_model.script = lambda call: (call.job != "Facts" or release.wait()) and echo(call)
    with served(settings, "api") as story:
        story.say("The zqkey is in the well.")
        story.recall("Mira")
        with worker(settings) as first:
            until(lambda: len(own_model.calls) == 3)
            first.process.kill()
        release.set()
        with worker(settings):
            assert story.settled("Mira").facts
    assert [call.job for call in own_model.calls] == ["Proposal", "Answers", "Facts", "Facts"]


def test_two_workers_move_the_inbox_in_order_and_once(tmp_path, own_model):
    settings = settings_for(tmp_path, own_model)
    with served(settings) as story, embedded_redis(settings) as url, worker(settings, 2):
        connection = redis.Redis.from_url(url)
        until(lambda: sum(c["cmd"] == "xread" for c in connection.client_list()) == 2)
        for event in filler(1000):
            connection.xadd("storymark:inbox", {"event": json.dumps({"story": "inn", **event})})
        until(lambda: not story.client.health().inbox)
        assert story.status().events == 1000
        assert [{"text": event.text} for event in story.events(limit=1000)] == filler(1000)


@pytest.mark.parametrize("lose_index", [False, True])
def test_children_end_with_a_killed_parent_and_memory_is_there_afterwards(
    tmp_path, own_model, lose_index
):
    settings = settings_for(tmp_path / ("long" * 30), own_model)
    with served(settings) as story:
        story.extend([{"text": "The physician bandaged my wound."}, *filler(30)])
        before = story.settled("Mira", "doctor injury")
        # Its own process group holds only this test's tether to it.
        children = [
            c for c in story.process.children(True) if os.getpgid(c.pid) != story.process.pid
        ]
        assert "redis-server" in [process.name() for process in children]
        story.process.kill()
        until(lambda: all(map(gone, children)))
    if lose_index:
        shutil.rmtree(settings.data_dir / "index")
    own_model.calls.clear()
    with served(settings) as story:
        assert story.recall("Mira", "doctor injury") == before
    assert own_model.calls == []


def test_a_worker_that_is_told_to_stop_hands_back_a_pass_whose_call_hangs(tmp_path, own_model):
    settings = settings_for(tmp_path, own_model, lease_seconds=600)
    release = threading.Event()
    own_model.script = lambda call: release.wait() and echo(call)
    with served(settings, "api") as story:
        story.say("The key is in the well.")
        story.recall("Mira")
        with worker(settings) as first:
            until(lambda: own_model.calls)
        assert first.process.returncode == 0
        release.set()
        with worker(settings):
            assert story.settled("Mira").facts


def test_sigterm_drains_the_call_in_flight_and_a_recall_that_waits(own_model):
    release = threading.Event()
    own_model.script = lambda call: release.wait() and echo(call)
    with fleet(1, 1, base_url=own_model.url) as it, ThreadPoolExecutor() as threads:
        [api], [worker], story = it.apis, it.workers, Story(it.clients[0], "inn")
        story.say("The zqkey is in the well.")
        waiting = threads.submit(story.recall, "Mira", wait=600)
        until(lambda: own_model.calls)
        worker.process.terminate()
        until(lambda: "draining" in worker.child.log.read_text())
        release.set()
        assert worker.child.process.wait(30) == 0
        assert (story.client.health().workers, len(own_model.calls)) == (0, 1)
        api.process.terminate()
        assert waiting.result(10).bookmarks[0].question == "What of zqkey?"
        assert api.child.process.wait(30) == 0


def test_tries_are_counted_across_crashes_and_the_step_is_set_aside(own_model):
    with fleet(1, 1, base_url=own_model.url, lease_seconds=1) as it:
        [worker], story = it.workers, Story(it.clients[0], "inn")
        own_model.script = lambda call: worker.process.kill() if call.job == "Facts" else echo(call)
        story.say("The zqkey is in the well.")
        story.recall("Mira")
        for _ in range(3):
            worker.child.process.wait(60)
            worker.stop()
            worker.start()
        [step] = until(lambda: story.status().views[0].set_aside)
        assert (step.step, "worker stopped" in step.cause) == ("facts", True)
        assert [call.job for call in own_model.calls] == ["Proposal", "Answers", *["Facts"] * 3]


def test_nothing_is_served_of_a_tail_that_is_cut_off_the_append_only_file(own_model):
    release = threading.Event()
    with fleet(1, 1, base_url=own_model.url, lease_seconds=600, pass_interval=0) as it:
        story = Story(it.clients[0], "inn")
        story.say("The zqkept line.")
        story.settled("Mira")
        [file] = it.folder.glob("appendonlydir/*.incr.aof")
        own_model.script = lambda call: release.wait() and echo(call)
        story.say("The zqlost line.")
        assert story.recall("Mira", "zqlost").quotes
        until(lambda: "zqlost" in own_model.calls[-1].task)

        it.redis.kill()
        os.truncate(file, file.read_bytes().index(b"zqlost"))
        it.redis.start()
        it.wait_for_redis()
        patiently(lambda: story.say("The zqnew line.", id="new"))
        story.extend(filler(15))
        release.set()

        recall = story.settled("Mira", "zqlost zqnew")
        assert markers(recall.model_dump_json()) == {"zqkept", "zqnew"}
        assert (recall.quotes[0].text, recall.quotes[0].position) == ("The zqnew line.", 2)
        it.workers[0].stop()
        assert "zqlost" not in in_redis(it.raw)


def test_serve_ends_if_its_worker_does(tmp_path):
    with background(settings_for(tmp_path)) as server:
        children = psutil.Process(server.child.process.pid).children()
        next(process for process in children if process.cmdline()[-1] == "worker").kill()
        assert server.child.process.wait(30) == 1
    assert "The worker ended" in server.child.log.read_text()


def test_nothing_of_a_lost_tail_is_served_when_its_positions_come_round_again(tmp_path, own_model):
    settings = settings_for(tmp_path, own_model)
    release = threading.Event()
    with served(settings) as story, embedded_redis(settings) as url:
        connection = redis.Redis.from_url(url)
        story.say("The zqkept line.")
        story.settled("Mira")
        saved = {key: connection.dump(key) for key in connection.keys(STORIES)}

        own_model.script = lambda call: release.wait() and echo(call)
        story.say("The zqlost line.")
        story.recall("Mira", "line")
        until(lambda: "zqlost" in own_model.calls[-1].task)
        # The story goes back in time while the worker still holds its lease.
        pipeline = connection.pipeline().delete(*connection.keys(STORIES))
        for key, value in saved.items():
            pipeline.restore(key, 0, value)
        pipeline.execute()
        story.extend([{"text": "The zqnew line."}, *filler(15)])
        release.set()

        recall = story.settled("Mira", "zqlost zqnew")
        assert markers(recall.model_dump_json()) == {"zqkept", "zqnew"}
        assert recall.quotes[0].text == "The zqnew line."


def test_a_redis_that_is_full_or_gone_gets_a_clear_error(tmp_path):
    settings = settings_for(tmp_path)
    with served(settings, "api") as story, embedded_redis(settings) as url:
        connection = redis.Redis.from_url(url, retry=None)
        story.say("One.")
        connection.config_set("maxmemory", 1)
        with pytest.raises(Unavailable, match="is full"):
            story.say("Two.")
        assert [event.text for event in story.recall("Mira").recent] == ["One."]
        connection.shutdown()
        with pytest.raises(Unavailable, match="Cannot reach Redis"):
            story.recall("Mira")


def test_a_layout_from_a_later_version_is_refused(tmp_path):
    settings = settings_for(tmp_path)
    with embedded_redis(settings) as url:
        redis.Redis.from_url(url).set("storymark:layout", 99)
        with pytest.raises(Unavailable, match="holds layout 99"), background(settings):
            pass


def test_a_redis_that_would_evict_stories_is_refused(tmp_path):
    settings = settings_for(tmp_path)
    with embedded_redis(settings) as url:
        redis.Redis.from_url(url).config_set("maxmemory-policy", "allkeys-lru")
        with pytest.raises(Unavailable, match="Set that to noeviction"), background(settings):
            pass
