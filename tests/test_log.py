import asyncio
import json

import httpx
import pytest

from storymark import AsyncClient, Client, Conflict, InvalidInput, NotFound
from tests.support import filler, until


def texts(events):
    return [event.text for event in events]


def test_events_come_back_in_order_and_as_given(story):
    first = {
        "id": "a",
        "text": " Two\nlines ",
        "actor": "Mira",
        "witnesses": ["Tom"],
        "at": "Day 1",
    }
    appended = story.append([first, {"id": 7, "text": "Rain."}])
    assert (appended.position, appended.ids, appended.duplicates) == (2, ["a", "7"], 0)
    assert [event.model_dump(exclude_none=True) for event in story.events()] == [
        {**first, "position": 1},
        {"id": "7", "text": "Rain.", "position": 2},
    ]


def test_pages_are_full_even_across_entries_that_are_no_events(story):
    story.extend(filler(2))
    story.set_persona("Mira", "Kind.")
    story.declare("Mira", "Where is Tom?")
    story.extend(filler(3))
    assert [event.position for event in story.events(after=1, limit=3)] == [2, 5, 6]


def test_a_repeat_is_stored_once_however_its_names_are_spelt(story):
    story.say("Hush.", "Mira", ["Tom", "Zoë"], id="a")
    again = {"id": "a", "text": "Hush.", "actor": "MIRA", "witnesses": ["zoe\u0308", "tom"]}
    appended = story.append([again, {"id": "b", "text": "x"}, {"id": "b", "text": "x"}])
    assert (appended.position, appended.duplicates) == (2, 2)


def test_without_ids_the_same_words_twice_are_two_events(story):
    assert story.append([{"text": "Yes."}, {"text": "Yes."}]).position == 2


@pytest.mark.parametrize("change", [{"text": "Other."}, {"witnesses": []}, {"at": "Day 2"}])
def test_an_id_with_other_content_refuses_the_whole_batch(story, change):
    story.say("Hush.", id="a")
    with pytest.raises(Conflict, match=r"events\[1\].id"):
        story.append([{"text": "New."}, {"id": "a", "text": "Hush.", **change}])
    assert texts(story.events()) == ["Hush."]


def test_a_refused_first_batch_leaves_no_story(story):
    with pytest.raises(Conflict):
        story.append([{"id": "a", "text": "One."}, {"id": "a", "text": "Two."}])
    with pytest.raises(NotFound):
        story.status()


def test_an_append_whose_reply_is_lost_is_stored_once(story, url):
    class LosesFirstReply(httpx.HTTPTransport):
        lost = False

        def handle_request(self, request):
            response = super().handle_request(request)
            if not self.lost:
                self.lost = True
                raise httpx.ReadError("lost")
            return response

    client = Client(url)
    client._http = httpx.Client(base_url=url, transport=LosesFirstReply())
    assert client.append(story.name, [{"text": "Once."}]).duplicates == 1
    assert texts(story.events()) == ["Once."]


@pytest.mark.parametrize("name", ["여관 이야기", "a:b {c} *?#%2F", "Straße", "...", "x:log"])
def test_names_may_hold_anything_and_match_in_any_case(client, model, name):
    client.append(name, [{"text": "Psst.", "witnesses": [f"{name}/2"]}])
    client.set_persona(name, f"{name}/2", "Odd.")
    assert texts(client.recall(name.upper().replace("%2F", "%2f"), f"{name}/2".upper()).recent) == [
        "Psst."
    ]
    assert name in [story.name for story in client.stories()]


def test_the_same_persona_or_declaration_again_is_no_entry(story):
    assert [story.set_persona("Mira", p) for p in ("Kind.", "Kind.", "Cruel.")] == [1, 1, 2]
    assert [story.declare("Mira", "Where is Tom?").position for _ in range(2)] == [3, 3]


def test_declared_bookmarks_have_a_limit(story):
    for n in range(32):
        story.declare("Mira", f"What is in box {n}?")
    with pytest.raises(InvalidInput, match="32 declared"):
        story.declare("Mira", "One more?")


def test_the_async_client_does_the_same(story, url):
    async def use():
        async with AsyncClient(url) as client:
            await asyncio.gather(*(client.append(story.name, filler(5, n * 5)) for n in range(20)))
            return await client.events(story.name), await client.recall(story.name, "Mira")

    events, recall = asyncio.run(use())
    assert sorted(texts(events)) == sorted(event["text"] for event in filler(100))
    assert recall.position == 100


def test_the_inbox_keeps_order_and_a_bad_entry_blocks_nothing(story, client, raw_redis):
    def entry(**fields):
        return {"event": json.dumps({"story": story.name, **fields})}

    bad = [
        ({"event": "{oops"}, "Invalid JSON"),
        ({"event": b"\xff\xfe"}, "Invalid JSON"),
        ({"text": "no event field"}, "`event`"),
        ({**entry(text="Psst."), "witnesses": "Mira"}, "one field"),
        (entry(text=" "), "text: must not be empty"),
        (entry(text="Psst.", witness=["Mira"]), "witness: unknown field"),
        ({"event": '{"text": "Whose?"}'}, "story: this field is required"),
        (entry(id="0", text="Other."), "other content"),
    ]
    raw_redis.delete("storymark:inbox:dead")
    pipeline = raw_redis.pipeline()
    for n in range(500):
        pipeline.xadd("storymark:inbox", entry(id=str(n), text=f"Line {n}."))
        pipeline.xadd("storymark:inbox", entry(id=str(n), text=f"Line {n}."))
        if n < len(bad):
            pipeline.xadd("storymark:inbox", bad[n][0])
    pipeline.execute()
    until(lambda: not client.health().inbox)

    assert texts(story.events(limit=1000)) == [f"Line {n}." for n in range(500)]
    dead = [fields for _, fields in raw_redis.xrange("storymark:inbox:dead")]
    assert len(dead) == len(bad) == client.health().dead_letters
    for fields, (sent, reason) in zip(dead, bad, strict=True):
        assert reason in fields[b"reason"].decode()
        assert {name.encode() for name in sent} < fields.keys()
    raw_redis.delete("storymark:inbox:dead")
