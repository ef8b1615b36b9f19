"""The index adapters' contract. With STORYMARK_TEST_QDRANT_URL, it runs on that server too."""

import asyncio
import json
import os
import secrets
from pathlib import Path

import jsonschema
import numpy as np
import pytest

from storymark import Client
from storymark.launcher.background import background
from storymark_backends.index import embedded, embedder, words
from storymark_backends.index.adapter import INTEGERS, KEYWORDS, TENANT, Point, Query, Where
from storymark_backends.index.embedded import EmbeddedAdapter
from storymark_backends.index.points import point_id
from storymark_backends.index.server import ServerAdapter
from storymark_backends.store.views import Lineage
from tests.qdrant_stand_in import qdrant_stand_in
from tests.support import Story, filler, markers, settings_for

REAL_SERVER = os.environ.get("STORYMARK_TEST_QDRANT_URL")
SPEC = Path(__file__).parents[2] / "shared/data/specs/qdrant-openapi.json"


def axis(n):
    return np.eye(embedder.SIZE)[n].tolist()


def point(story, ref, text, /, scope="everyone", vector=None, **payload):
    payload = {"family": story, "ref": ref, "position": ref, "scope": scope, **payload}
    return Point(point_id(story, ref), payload, words.of_document(text), vector)


async def contract(adapter):
    story, other = secrets.token_hex(4), secrets.token_hex(4)

    async def refs(by, **where):
        by = words.of_query(by) if isinstance(by, str) else by
        [hits] = await adapter.search(
            [Query(by, Where(story, scopes=["everyone"], **where), 10, Where(story))]
        )
        return [payload["ref"] for payload, _ in hits]

    await adapter.upsert(
        [
            point(story, 1, "key", vector=axis(1), actor="tom", kind="fact"),
            point(story, 2, "key", ["ann"], axis(2), actor="ann"),
            point(story, 3, "key", ["ann", "bob"]),
            point(story, 4, "key", []),
            point(story, 5, "well"),
            point(story, 6, "the"),
            *(point(other, n, "well", vector=axis(1)) for n in range(10, 30)),
            Point(point_id(story, "cursor"), {"family": story, "cursor": "1-0"}),
        ]
    )
    assert await refs("keys") == [1]
    assert sorted(await refs("key", or_scopes=["ann"])) == [1, 2, 3]
    assert sorted(await refs("key", or_scopes=["ann", "bob"])) == [1, 3]
    assert sorted(await refs("key", or_scopes=["ann"], within=(2, 3))) == [2, 3]
    assert await refs("key", or_scopes=["ann"], actors=["ann"]) == [2]
    assert await refs("key", or_scopes=["ann"], kinds=["fact"]) == [1]
    assert await refs(axis(2), or_scopes=["ann"]) == [2, 1]
    assert await refs("key well") == [5, 1], "a word is as rare as it is in its own story"

    await adapter.upsert([point(story, 1, "lamp")])
    assert (await refs("key"), await refs("lamp")) == ([], [1])
    assert (await adapter.payload(point_id(story, "cursor")))["cursor"] == "1-0"

    await adapter.upsert(
        [
            point(story, 40, "map", story="old", born=1, number=0, until=9),
            point(story, 41, "map", story="old", born=2, number=0, until=3),
            point(story, 42, "map", story="old", born=2, number=7),
            point(story, 43, "map", story="old", born=6, number=0),
            point(story, 44, "map", story="new", born=6, number=0),
            point(story, 45, "map", story="other", born=6, number=0),
        ]
    )
    branch = Lineage(cut=[("old", 5, 6)], whole=["new"])
    assert sorted(await refs("map", branch=branch)) == [40, 44]
    await adapter.delete(Where(story, beyond=("old", 2)))
    await adapter.delete_points([point_id(story, 40), point_id("never", "stored")])
    assert sorted(await refs("map")) == [41, 42, 44, 45]

    await adapter.delete(Where(story))
    assert (await refs("lamp"), await adapter.payload(point_id(story, "cursor"))) == ([], None)
    assert await adapter.payload(point_id(other, 10))
    await adapter.delete(Where(other))
    await adapter.close()


def run_on_server(url, tmp_path):
    async def run():
        await contract(
            await ServerAdapter.connect(settings_for(tmp_path, qdrant_url=url), embedder.BuiltIn)
        )

    asyncio.run(run())


def test_the_embedded_adapter(tmp_path):
    asyncio.run(contract(EmbeddedAdapter(tmp_path, embedder.BuiltIn)))


def test_the_server_adapter_and_that_it_indexes_each_field_it_filters_by(tmp_path):
    with qdrant_stand_in(requests := []) as url:
        run_on_server(url, tmp_path)
    indexed = {body["field_name"] for _, path, body in requests if path.endswith("/index")}
    assert indexed == {TENANT, *INTEGERS, *KEYWORDS}


@pytest.mark.skipif(not REAL_SERVER, reason="STORYMARK_TEST_QDRANT_URL is not set")
def test_the_server_adapter_on_a_real_server(tmp_path):
    run_on_server(REAL_SERVER, tmp_path)


@pytest.mark.skipif(not SPEC.exists(), reason="Qdrant's OpenAPI description is not at hand")
def test_requests_match_qdrants_own_description(tmp_path):
    spec = json.loads(SPEC.read_text())
    with qdrant_stand_in(requests := []) as url:
        run_on_server(url, tmp_path)
    for method, path, body in requests:
        operation = spec["paths"][path.replace("storymark", "{collection_name}")][method.lower()]
        if body:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            jsonschema.Draft4Validator(
                {"allOf": [schema], "components": spec["components"]}
            ).validate(body)


def test_the_whole_path_works_through_a_qdrant_url(tmp_path, own_model):
    with (
        qdrant_stand_in(requests := []) as url,
        background(settings_for(tmp_path, own_model, qdrant_url=REAL_SERVER or url)) as server,
    ):
        story = Story(Client(server.url), "inn")
        story.set_persona("Mira", "Kind.")
        story.say("The physician bandaged my zqwound.", "Tom", ["Mira"])
        story.extend(filler(20))
        recall = story.settled("Mira", "doctor injury")
        assert (recall.quotes[0].position, recall.facts[0].position) == (2, 2)
        assert markers(story.settled("Ada", "doctor zqwound").model_dump_json()) == set()
    assert not (tmp_path / "index").exists()
    stored = [p["payload"] for _, _, body in requests for p in (body or {}).get("points", [])]
    assert REAL_SERVER or {"fact", "insight"} <= {p["kind"] for p in stored if "text" in p}


def test_each_process_gets_a_shard_of_its_own_and_a_broken_one_is_made_anew(tmp_path):
    async def run():
        first, second = (
            EmbeddedAdapter(tmp_path, embedder.BuiltIn),
            EmbeddedAdapter(tmp_path, embedder.BuiltIn),
        )
        await first.upsert([point("a", 1, "key")])
        assert await second.payload(point_id("a", 1)) is None
        await first.close()
        again = EmbeddedAdapter(tmp_path, embedder.BuiltIn)
        assert await again.payload(point_id("a", 1))
        await again.close()
        for file in (tmp_path / "0").rglob("*.json"):
            file.write_text("{")
        assert await EmbeddedAdapter(tmp_path, embedder.BuiltIn).payload(point_id("a", 1)) is None

    asyncio.run(run())


def test_optimizing_keeps_what_is_written_meanwhile(tmp_path):
    async def run():
        adapter, count = EmbeddedAdapter(tmp_path, embedder.BuiltIn), embedded.OPTIMIZE_EVERY
        vectors = np.random.default_rng(0).normal(size=(count, embedder.SIZE)).tolist()
        await adapter.upsert([point("a", n, "hay", vector=v) for n, v in enumerate(vectors)])
        while adapter._optimizing:
            await adapter.upsert([point("a", count := count + 1, "needle")])
            await asyncio.sleep(0.01)
        [hits] = await adapter.search(
            [Query(words.of_query("needle"), Where("a"), count, Where("a"))]
        )
        assert len(hits) == count - embedded.OPTIMIZE_EVERY > 0
        assert adapter._shard.info().indexed_vectors_count >= embedded.OPTIMIZE_EVERY
        await adapter.close()

    asyncio.run(run())
