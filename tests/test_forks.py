"""Forks, and stories that are moved by export."""

import asyncio
import json
from pathlib import Path

import pytest

from storymark import AsyncClient, Client, Conflict, InvalidInput, NotFound
from storymark.launcher.background import background
from storymark_producers.importing import import_file
from tests.support import Story, filler, known, settings_for, until

VERSION_1 = Path(__file__).with_name("export_version_1.jsonl")


def live_a_little(story):
    """Some of everything that a story can hold."""
    story.set_persona("Mira", "Kind.", aliases=["Keeper"], groups=["Staff"])
    story.declare("Mira", "Where is the key?")
    story.pin([{"id": "lore", "text": "The inn is zqold."}])
    story.say("The key is in the zqwell.", "Tom", ["Staff"], id="key", sets={"Is it dark?": True})
    story.settled("Mira")
    for id in ("edited", "retracted", "erased"):
        story.say(f"A zq{id} line.", "Tom", id=id, at="Day 2")
        story.settled("Mira")
    story.edit("edited", text="A zqnew line.")
    story.retract("retracted")
    story.erase("erased")
    story.rebuild("Mira")
    story.extend([{**event, "id": str(n)} for n, event in enumerate(filler(2))])
    wrong, junk = [f for f in story.synced("Mira").facts if "turnips" in f.text]
    story.correct("Mira", "A cart of zqbeets.", replaces=wrong.id)
    story.forget("Mira", junk.id)
    story.synced("Mira")
    story.settled("Mira", audience="Tom")


def test_a_fork_has_the_same_memory_and_calls_no_model(story, model):
    live_a_little(story)
    model.calls.clear()
    save = story.branch("save")
    for query in (None, "Where is the key?"):
        assert save.settled("Keeper", query) == story.settled("Keeper", query)
    assert model.calls == []
    assert save.status().spend.calls == 0


def test_then_the_two_go_their_own_ways(story):
    story.set_persona("Mira", "Kind.", groups=["Staff"])
    shared = story.say("A zqshared line.")
    story.say("A zqlater line.", id="later")
    story.settled("Mira")
    fork = story.branch("fork", at=shared)
    fork.say("A zqforked line.", witnesses=["Staff"], id="later")
    story.edit(shared, text="A zqedited line.")
    assert (
        known(fork.synced("Mira"))
        == known(fork.settled("Mira", "line"))
        == {"zqshared", "zqforked"}
    )
    fork.retract(shared)
    fork.set_persona("Mira", "zqcruel")
    assert known(story.settled("Mira", "line")) == {"zqedited", "zqlater"}
    assert known(fork.settled("Mira", "line")) - {"zqcruel"} == {"zqforked"}


def test_a_fork_finds_its_own_past_under_its_parents_future(story):
    story.say("The dragon sleeps under the zqhill, beyond the old road.")
    fork = story.branch("fork")
    story.extend([{"text": f"The dragon, {n}."} for n in range(300)])
    assert [quote.position for quote in fork.settled("Mira", "dragon").quotes] == [1]


def test_a_world_that_nobody_recalled_is_searched_by_meaning_in_its_fork(story):
    story.extend([{"text": "The physician bandaged my wound."}, *filler(20)])
    assert story.branch("player").settled("Mira", "doctor injury").quotes[0].position == 1


def test_a_look_back_holds_no_insight_of_a_later_persona(story, model):
    story.set_persona("Mira", "Kind.")
    story.extend(filler(3))
    story.set_persona("Mira", "Knows who the killer is.")
    assert story.synced("Mira").insights
    assert story.recall("Mira", as_of=4).facts
    assert not story.recall("Mira", as_of=4).insights


def test_an_export_gives_the_same_answers_in_an_empty_deployment(story, own_model, tmp_path):
    live_a_little(story)
    fork = story.branch("fork")
    fork.say("One zqmore.")
    fork.settled("Mira")
    fork.settled("Mira", audience="Tom")
    fork.export(file := tmp_path / "story.jsonl")
    assert "zqerased" not in file.read_text()

    with background(settings_for(tmp_path, own_model)) as server:
        moved = Story(Client(server.url), "moved")
        assert import_file(moved.client, moved.name, file).position == fork.status().position
        for ask in ({}, {"query": "Where is the key?"}, {"audience": "Tom"}, {"as_of": 6}):
            assert moved.settled("Keeper", **ask) == fork.settled("Keeper", **ask)
        assert moved.synced("Mira") == fork.synced("Mira")
        assert (moved.events(), moved.pins()) == (fork.events(), fork.pins())
        assert moved.append([{"id": "erased", "text": "A zqerased line."}]).duplicates == 1
        assert own_model.calls == []


def test_an_export_of_version_1_opens(story):
    story.restore(VERSION_1)
    recall = story.recall("Keeper")
    assert known(recall) == {"zqold", "zqwell", "zqnew", "zqbeets"}
    assert all([recall.bookmarks, recall.facts, recall.insights])


def test_the_async_client_moves_a_story_too(story, url, tmp_path):
    async def move():
        async with AsyncClient(url) as client:
            with pytest.raises(NotFound):
                await client.export("nowhere", tmp_path / "file")
            await client.export(story.name, tmp_path / "file")
            await client.restore(story.name + " moved", tmp_path / "file")
            return await client.events(story.name + " moved", limit=1000)

    story.extend(filler(700))
    assert asyncio.run(move()) == story.events(limit=1000)
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def changed(kind, **fields):
    def change(lines):
        index = next(i for i, line in enumerate(lines) if f'"kind":"{kind}"' in line)
        return [*lines[:index], json.dumps(json.loads(lines[index]) | fields), *lines[index + 1 :]]

    return change


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda lines: lines[:-1], "incomplete"),
        (lambda lines: lines[:-3] + lines[-1:], "incomplete"),
        (lambda lines: [*lines[:9], lines[9][:20]], "line 10: Invalid JSON"),
        (lambda lines: lines[1:], "no export"),
        (lambda lines: lines + lines[1:], "out of order"),
        (lambda lines: [lines[0].replace(":1,", ":2,"), *lines[1:]], "version 2"),
        (changed("edit", target=99), "refers to something"),
        (changed("retraction", target=1), "refers to something"),
        (changed("event", seen=None), "go together"),
        (changed("event", id="edited"), "repeats an id"),
    ],
)
def test_a_damaged_export_is_refused_and_leaves_nothing(story, raw_redis, tmp_path, damage, said):
    until(lambda: not story.client.health().wiping)
    before = set(raw_redis.scan_iter("storymark:story:*:log", 1000))
    (file := tmp_path / "file").write_text("\n".join(damage(VERSION_1.read_text().splitlines())))
    with pytest.raises(InvalidInput, match=said):
        story.restore(file)
    assert story.name not in [summary.name for summary in story.client.stories()]
    until(lambda: set(raw_redis.scan_iter("storymark:story:*:log", 1000)) == before)


def test_an_export_is_not_restored_over_a_story(story):
    story.say("Mine.")
    with pytest.raises(Conflict, match="already a story"):
        story.restore(VERSION_1)
    assert [event.text for event in story.events()] == ["Mine."]
