"""One API with keys: who gets in, how far, and what the logs and metrics tell."""

import json
import subprocess
from pathlib import Path

import httpx
import pytest
import redis
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.scripted import scripted_model
from storymark import Client, Forbidden, Unauthorized
from storymark.launcher import services
from storymark.launcher.background import STORYMARK, background
from tests.chat_app import ChatApp, user
from tests.support import Story, echo, in_redis, settings_for, until

SPEC = json.loads((Path(__file__).parents[1] / "schemas/openapi.json").read_text())
ROUTES = [(method, path) for path, methods in SPEC["paths"].items() for method in methods]
READS = {
    ("post", "/recall"),
    ("get", "/characters/{name}/memory"),
    ("get", "/characters/{name}/glance"),
    ("get", "/characters/{name}/trace"),
    ("get", "/characters"),
    ("get", "/timeline"),
    ("get", "/events"),
    ("get", "/pins"),
    ("get", ""),
    ("get", "/v1/stories"),
}
CHAT = {("post", "/reply"), ("post", "/v1/chat/completions"), ("get", "/v1/models")}


class Keyed:
    def __init__(self, settings, server):
        self.settings, self.url, self.log = settings, server.url, server.child.log
        self.http = httpx.Client(base_url=self.url, trust_env=False)
        self.admin = self.key("", "admin")
        self.theirs = Story(Client(self.url, self.admin), "Other Inn")
        self.theirs.say("The zqsecret.", id="1")
        self.theirs.settled("Mira")

    def key(self, prefix, *rights):
        return services.on_store(self.settings, lambda s: s.keys.create("Test", prefix, rights))[0]

    def ask(self, key, method, path, story="Other Inn", **options):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        path = path.format(story=story, name="Mira", id="1")
        return self.http.request(
            method, path, headers=headers | options.pop("headers", {}), **options
        )


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    with (
        scripted_model(echo) as model,
        services.with_redis(settings_for(tmp_path_factory.mktemp("keys"), model)) as settings,
        background(settings) as server,
    ):
        yield Keyed(settings, server)
    logs = server.child.log.read_text()
    assert [word for word in ("zq", "sm_", "Other Inn", "Traceback") if word in logs] == []


def test_a_key_for_one_prefix_gets_nothing_of_another_on_any_route(keyed):
    key, before = keyed.key("Acme ", "admin"), keyed.theirs.status()
    keyed.theirs.fork("Acmeish")
    for method, path in ROUTES:
        for story in ("Other Inn", "acmeish", "No such story", "Acme %2F..%2FOther Inn"):
            reply = keyed.ask(key, method, path, story)
            if path in ("/healthz", "/v1/stories", "/v1/models"):
                assert reply.status_code == 200
            elif path == "/v1/chat/completions":
                body, named = {"messages": [user("Hi.")]}, {"X-Storymark-Story": story}
                reply = keyed.ask(key, method, path, json=body, headers=named)
                assert reply.status_code in (403, 422)
            else:
                assert reply.status_code in (403, 404), (method, path, story)
            assert [word for word in ("zq", "Other", "Acmeish") if word in reply.text] == []
    assert keyed.theirs.status() == before

    ours = Story(Client(keyed.url, key), "ＡＣＭＥ  inn")
    ours.say("Rain.")
    assert [story.name for story in ours.client.stories()] == [ours.name]
    with pytest.raises(Forbidden, match="start with 'Acme '"):
        ours.fork("Other fork")
    assert ours.fork("Acme fork") == 1


def test_the_proxy_keeps_each_prefix_to_its_own_chats(keyed):
    admin = Client(keyed.url, keyed.admin)
    ours, theirs = (ChatApp(keyed.url, admin, key=keyed.key(p, "chat")) for p in ("a-", "b-"))
    ours.send("The zqsecret.", "Rain.", "More rain.")
    theirs.history = ours.history[-3:]
    theirs.send("What is the secret?")
    assert (ours.story.name[:2], theirs.story.name[:2]) == ("a-", "b-")
    assert theirs.logged == theirs.said


@pytest.mark.parametrize(
    ("right", "routes"),
    [
        ("append", {("post", "/events")}),
        ("recall", READS),
        ("chat", CHAT),
        ("metrics", {("get", "/metrics")}),
    ],
)
def test_a_right_opens_its_own_routes_and_no_other(keyed, right, routes):
    key = keyed.key("", right)
    opened = {
        (method, path.removeprefix("/v1/stories/{story}"))
        for method, path in ROUTES
        if keyed.ask(key, method, path).status_code != 403
    }
    assert opened == {*routes, ("get", "/healthz")}


@pytest.mark.parametrize("key", [None, "sm_guess"])
def test_once_a_key_is_made_only_health_answers_without_one(keyed, key):
    answered = [path for method, path in ROUTES if keyed.ask(key, method, path).status_code != 401]
    assert answered == ["/healthz"]
    assert keyed.ask(key, "get", "/healthz").json()["embedder"] is None


def test_a_key_is_stored_hashed_and_stops_working_when_it_is_revoked(keyed):
    def run(*words):
        command, environment = [*STORYMARK, "keys", *words], keyed.settings.environment()
        return subprocess.run(command, env=environment, capture_output=True, check=True).stdout

    made = json.loads(run("create", "Game", "--right", "recall", "--json"))
    client = Client(keyed.url, made["key"])
    assert client.recall("Other Inn", "Mira").facts
    assert made["key"] not in in_redis(redis.Redis.from_url(keyed.settings.redis_url))
    assert b"Game: recall on all stories (revoked)" in run("revoke", made["id"])
    with pytest.raises(Unauthorized, match="revoked"):
        client.recall("Other Inn", "Mira")


def test_an_address_that_others_could_reach_needs_a_key(tmp_path, spare_redis, empty_redis):
    command = [*STORYMARK, "api", "--host", "0.0.0.0", "--port", "0"]
    environment = settings_for(tmp_path, redis_url=spare_redis).environment()
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "storymark keys create" in done.stderr) == (1, True)


def test_logs_follow_a_request_into_its_pass(keyed):
    story = keyed.theirs.branch("traced")
    story.say("A zqline.")
    options = {"json": {"character": "Mira"}, "headers": {"X-Request-ID": "turn-7"}}
    reply = keyed.ask(keyed.admin, "post", "/v1/stories/{story}/recall", story.name, **options)
    assert reply.headers["X-Request-ID"] == "turn-7"
    [line] = until(lambda: [n for n in keyed.log.read_text().splitlines() if "turn-7" in n])
    assert (json.loads(line)["event"], json.loads(line)["calls"]) == (
        "pass done",
        story.status().spend.calls,
    )


def test_metrics_count_what_the_workers_did(keyed):
    def read():
        families = text_string_to_metric_families(keyed.ask(keyed.admin, "get", "/metrics").text)
        return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}

    before, story = read(), keyed.theirs.branch("counted")
    story.say("A zqline.")
    story.settled("Mira")
    after, spend = read(), story.status().spend
    for name, more in {
        ("storymark_passes_total",): 1,
        ("storymark_model_calls_total",): spend.calls,
        ("storymark_model_call_seconds_count",): spend.calls,
        ("storymark_model_input_tokens_total",): spend.input_tokens,
        ("storymark_request_seconds_count", "recall", "200"): 1,
    }.items():
        assert after[name] - before[name] == more > 0
    assert (after["storymark_workers",], after["storymark_lag_seconds",]) == (1, 0)
