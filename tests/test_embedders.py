"""Embedders behind an endpoint, a change of embedder, and an index that is lost or away."""

import shutil
from contextlib import ExitStack
from dataclasses import dataclass, field

import httpx
import numpy as np
import pytest

from benchmarks.scripted import Raw, json_server
from tests.qdrant_stand_in import qdrant_stand_in
from tests.support import all_memory, filler, script, until

WOUND = "The physician bandaged my wound."
MEANINGS = [{"physician", "doctor", "의사"}, {"turnips"}]


@dataclass
class Server:
    size: int = 8
    seed: int = 0
    down: bool = False
    refuses: str = "zqnothing"
    texts: list = field(default_factory=list)

    def __call__(self, method, path, body):
        if self.down:
            return Raw(503, {"error": "Loading."})
        if "dimensions" in body or any(self.refuses in text for text in body["input"]):
            return Raw(400, {"error": {"message": f"Cannot take {body['input']}"}})
        self.texts += body["input"]
        axes = np.linalg.qr(np.random.default_rng(self.seed).normal(size=(self.size,) * 2))[0]
        found = (
            next((n for n, words in enumerate(MEANINGS) if any(w in text for w in words)), -1)
            for text in body["input"]
        )
        data = [{"index": i, "embedding": axes[n].tolist()} for i, n in enumerate(found)]
        return Raw(200, {"data": data[::-1]})


@pytest.fixture
def server():
    with json_server(server := Server()) as url:
        server.settings = {"embedder": "served", "embedder_url": url}
        yield server


@pytest.fixture(params=["embedded", "server"])
def index(request):
    with ExitStack() as stack:
        on_server = request.param == "server"
        yield {"qdrant_url": stack.enter_context(qdrant_stand_in([])) if on_server else None}


def finds_by_meaning(story, query="doctor"):
    return WOUND in [quote.text for quote in story.recall("Mira", query, wait=5).quotes[:3]]


def test_each_change_of_embedder_is_noticed_and_every_memory_survives(
    deploy, own_model, empty_redis, server, index
):
    with deploy(**index) as story:
        story.extend([{"text": WOUND}, *filler(30)])
        memory = story.synced("Mira")
        story.settled("Mira")
    own_model.calls.clear()
    for server.size, server.seed in [(8, 0), (8, 1), (16, 1)]:
        with deploy(**server.settings, **index) as story:
            until(lambda: finds_by_meaning(story, "의사"))
            assert all_memory(story.client, "inn", "Mira", limit=1000) == memory
        assert len(empty_redis.keys("*:vectors:*")) == 1

    server.texts.clear()
    with deploy(**server.settings, **index) as story:
        assert finds_by_meaning(story)
    assert (WOUND in server.texts, own_model.calls) == (False, [])


def test_an_index_that_is_lost_while_running_is_rebuilt_from_redis(
    deploy, own_model, tmp_path, server, index
):
    with deploy(**server.settings, **index) as story:
        story.extend([{"text": WOUND}, *filler(30)])
        story.settled("Mira", "doctor")
        own_model.calls.clear()
        server.texts.clear()
        if url := index["qdrant_url"]:
            httpx.delete(f"{url}/collections/storymark", trust_env=False).raise_for_status()
            assert "Cannot use Qdrant" in (
                story.recall("Mira", "doctor").degraded or "Cannot use Qdrant"
            )
        else:
            shutil.rmtree(tmp_path / "index")
            until((tmp_path / "index/worker/0").exists)
        until(lambda: finds_by_meaning(story))
    assert (WOUND in server.texts, own_model.calls) == (False, [])


def test_while_qdrant_is_away_a_recall_serves_the_rest_and_says_so(deploy):
    with (
        ExitStack() as qdrant,
        deploy(qdrant_url=qdrant.enter_context(qdrant_stand_in([]))) as story,
    ):
        story.say(WOUND)
        story.settled("Mira")
        qdrant.close()
        recall = story.recall("Mira", "doctor")
        assert (recall.facts[0].text, "Cannot use Qdrant" in recall.degraded) == (WOUND, True)
        assert "Cannot use Qdrant" in until(lambda: story.client.health().degraded)


def test_a_text_that_cannot_be_embedded_is_listed_and_holds_up_no_other(deploy, server, own_model):
    server.refuses = "zqcurse"
    with deploy(**server.settings) as story:
        own_model.script = script()
        story.extend([{"text": WOUND}, {"text": "A zqcurse!"}, *filler(30)])
        assert finds_by_meaning(story)
        assert story.recall("Mira", "zqcurse").quotes[0].position == 2
        assert (story.status().unembeddable, story.client.health().set_aside) == (1, 1)
        server.refuses = "zqnothing"
        assert story.retry() == 1
        until(lambda: "A zqcurse!" in server.texts)
        assert (story.status().unembeddable, story.client.health().set_aside) == (0, 0)
        assert server.texts.count(WOUND) == 1


def test_an_embedder_that_is_down_is_named_and_search_goes_on_by_words(deploy, server):
    with deploy(**server.settings):
        server.down = True
    with deploy(**server.settings) as story:
        story.extend([{"text": WOUND}, *filler(30)])
        recall = story.recall("Mira", "wound")
        assert (recall.quotes[0].text, "embedder served" in recall.degraded) == (WOUND, True)
        assert "503: Loading." in until(lambda: story.client.health().degraded)
        server.down = False
        until(lambda: WOUND in server.texts and not story.client.health().degraded)


def test_an_embedder_that_changes_while_running_stores_no_vectors(deploy, server, empty_redis):
    with deploy(**server.settings) as story:
        server.seed = 1
        story.say(WOUND)
        story.recall("Mira")
        assert "now another model" in until(lambda: story.client.health().degraded)
        assert not empty_redis.keys("*:vectors:*")
