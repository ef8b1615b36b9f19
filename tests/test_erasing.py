"""Erasing and deleting leave none of the text: in Redis, in its files, or in an index."""

import json

import httpx
import pytest
import qdrant_edge
import redis

from storymark import Client, Conflict, NotFound
from storymark.launcher.background import background
from storymark.launcher.redis_server import embedded_redis
from storymark_backends.index import words
from tests.qdrant_stand_in import qdrant_stand_in
from tests.support import Story, filler, in_redis, known, markers, settings_for, until

SECRETS = {"zqsecret", "zqasked", "zqanswer", "zqreworded", "zqrefused"}


def spread_a_secret(story):
    """Into every kind of record, a fork, an edit there and a dead letter."""
    story.set_persona("Mira", "Kind.")
    story.say("The zqkept line.")
    story.settled("Mira")
    story.say("The zqsecret line.", "Tom", id="secret", sets={"Is zqasked so?": "zqanswer"})
    story.settled("Mira", "line")
    fork = story.branch("fork")
    fork.edit("secret", text="The zqreworded line.")
    fork.extend(filler(3))
    fork.settled("Mira", "line")
    fork.settled("Mira", "line", audience="Tom")
    return fork


def refuse_one(connection, story):
    event = {"story": story.name, "id": "secret", "text": "A zqrefused line."}
    connection.xadd("storymark:inbox", {"event": json.dumps(event)})
    until(lambda: story.client.health().dead_letters)


def on_disk(folder):
    found = set()
    for path in folder.rglob("*"):
        if path.is_file() and path.stat().st_size < 2**26:
            try:
                data = path.read_bytes()
            except FileNotFoundError:
                return {"a file that has just gone"}
            found |= {m for m in SECRETS | {"zqkept"} if m.encode() in data}
    return found


def terms_in_shards(folder):
    terms = set()
    for path in folder.glob("index/*/0"):
        shard = qdrant_edge.EdgeShard.load(str(path))
        everything = qdrant_edge.ScrollRequest(limit=10_000, with_vector=True)
        for point in shard.scroll(everything)[0]:
            terms |= set(getattr(point.vector.get("words"), "indices", ()))
        shard.close()
    return terms


def test_an_erasure_leaves_nothing_in_redis_its_files_or_the_shards(tmp_path, own_model):
    settings = settings_for(tmp_path, own_model)
    with background(settings) as server, embedded_redis(settings) as url:
        story, raw = Story(Client(server.url), "inn"), redis.Redis.from_url(url)
        raw.config_set("rdbcompression", "no")
        fork = spread_a_secret(story)
        refuse_one(raw, story)
        assert markers(in_redis(raw)) > SECRETS
        until(lambda: on_disk(tmp_path) > SECRETS)
        vectors = sum(map(raw.hlen, raw.keys("*:vectors:*")))

        story.erase("secret")
        until(lambda: not story.client.health().wiping)
        assert markers(in_redis(raw)) == {"zqkept"}
        assert sum(map(raw.hlen, raw.keys("*:vectors:*"))) < vectors / 2
        until(lambda: on_disk(tmp_path) == {"zqkept"})
        assert (
            known(fork.recall("Mira", as_of=3))
            == known(story.recall("Mira", as_of=3))
            == {"zqkept"}
        )
        # The shards look for wipes once a second, as a worker does for a story to free.
        for name in ("one", "two"):
            story.client.append(name, filler(1))
            story.client.delete(name)
            until(lambda: not story.client.health().wiping)
    terms = terms_in_shards(tmp_path)
    assert words.terms("zqkept") <= terms
    assert not words.terms(" ".join(SECRETS)) & terms


def test_a_qdrant_server_loses_what_is_erased_and_then_what_is_deleted(tmp_path, own_model):
    with qdrant_stand_in([]) as qdrant_url:
        settings = settings_for(tmp_path, own_model, qdrant_url=qdrant_url)
        with background(settings) as server, embedded_redis(settings) as url:
            story, raw = Story(Client(server.url), "inn"), redis.Redis.from_url(url)
            fork = spread_a_secret(story)

            def scroll():
                reply = httpx.post(f"{qdrant_url}/collections/storymark/points/scroll", json={})
                return reply.json()["result"]["points"]

            def indexed():
                terms = {
                    t for p in scroll() for t in p["vector"].get("words", {}).get("indices", ())
                }
                return {
                    m
                    for m in SECRETS | {"zqkept"}
                    if words.terms(m) <= terms or m in repr(scroll())
                }

            assert indexed() == {"zqkept", "zqsecret", "zqasked", "zqreworded"}
            story.erase("secret")
            until(lambda: indexed() == {"zqkept"})
            story.delete()
            fork.delete()
            until(lambda: len(scroll()) == 2)  # Only its epoch, and how far it has followed wipes.
            assert raw.keys("storymark:story:*") == raw.keys("storymark:family:*") == []
            assert markers(in_redis(raw)) == set()


def test_an_erasure_takes_effect_with_no_worker(tmp_path, own_model):
    settings = settings_for(tmp_path, own_model)
    with embedded_redis(settings):
        with background(settings) as server:
            spread_a_secret(Story(Client(server.url), "inn"))
        with background(settings, "api") as server:
            client = Client(server.url)
            client.erase("inn", "secret")
            for name in ("inn fork", "inn"):
                assert known(client.recall(name, "Mira", "zqsecret line")) == {"zqkept"}
            assert client.health().wiping == 1


def test_an_actor_is_erased_under_every_name_and_in_every_version(story, raw_redis):
    story.set_persona("Jack", "Serious.", aliases=["Ernest"])
    story.extend([{"actor": "JACK", "text": f"Line zqjack{n}."} for n in range(30)])
    story.retract(story.say("Taken zqback.", "Ernest"))
    story.edit(story.say("Once zqhis.", "Jack"), actor="Cecily")
    story.say("Her zqown.", "Cecily")
    story.synced("Cecily")
    assert story.erase_actor("ernest").events == 32
    assert known(story.synced("Cecily")) == {"zqown"}
    assert not markers(in_redis(raw_redis)) & {"zqjack0", "zqjack29", "zqback", "zqhis"}
    assert story.erase_actor("Jack").events == 0


def test_a_fork_cannot_erase_what_belongs_to_a_living_parent(story):
    story.say("The zqparent line.", "Tom", id="a")
    fork = story.branch("fork")
    fork.extend([{**event, "actor": "Tom"} for event in filler(30)])
    for erase in (lambda: fork.erase("a"), lambda: fork.erase_actor("Tom")):
        with pytest.raises(Conflict, match=f"'a' belongs to {story.name}"):
            erase()
    assert fork.status().events == 31
    story.delete()
    assert fork.erase_actor("Tom").events == 31


def test_deleting_frees_what_no_fork_reaches_and_the_name(story, raw_redis):
    story.say("The zqreached line.")
    story.settled("Mira")
    fork = story.branch("fork")
    story.say("The zqunreached line.")
    story.settled("Mira")
    story.delete()
    with pytest.raises(NotFound):
        story.status()
    story.say("A zqfresh start.")
    until(lambda: not story.client.health().wiping)
    assert "zqunreached" not in in_redis(raw_redis)
    assert known(story.settled("Mira", "line")) == {"zqfresh"}
    assert known(fork.recall("Mira", "line")) == known(fork.memory("Mira")) == {"zqreached"}
