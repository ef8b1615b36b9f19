"""Chats, cards and lorebooks, as other programs write them."""

import base64
import io
import json
import tracemalloc
import zipfile

import pytest
from PIL import Image
from PIL.PngImagePlugin import putchunk
from typer.testing import CliRunner

from storymark import InvalidInput
from storymark.cli import app
from storymark_producers.files import cards, discord, text
from storymark_producers.files.reading import Reading
from storymark_producers.importing import import_file
from tests.chat_app import ChatApp, assistant, user
from tests.test_files import read


@pytest.fixture
def write(tmp_path):
    def write(content, name="file.json"):
        if isinstance(content, dict):
            content = json.dumps(content, indent=2)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.fixture
def bring(story, write):
    return lambda content, name="file.json", **options: import_file(
        story.client, story.name, write(content, name), **options
    )


def said(events):
    return [(event.actor, event.text) for event in events]


def jsonl(*values):
    return "\n".join(map(json.dumps, values))


def person(id, name, nickname=None, bot=False):
    return {"id": str(id), "name": name, "nickname": nickname, "isBot": bot}


MIRA = person(1, "mira99", "Mira")


def post(id, content, author=MIRA, **more):
    at = f"2024-03-01T10:{id // 60 % 60:02}:{id % 60:02}.5+00:00"
    usual = {"type": "Default", "timestamp": at, "timestampEdited": None}
    return {"id": str(id), **usual, "content": content, "author": author, **more}


def channel(*messages):
    return {"guild": {"id": "1"}, "channel": {"id": "2"}, "messages": messages, "messageCount": 9}


def mes(name, text, **more):
    return {"name": name, "is_user": name == "Jory", "send_date": 1700000000000, "mes": text} | more


HEADER = {"user_name": "unused", "character_name": "unused", "chat_metadata": {}}
BOOK = {
    "entries": [
        {"keys": ["well", "/x+/i"], "content": "@@depth 4\n{{Char}} hid a key.", "enabled": True},
        {"keys": ["barn"], "content": "It burnt.", "enabled": False},
    ]
}
V1 = {"name": "Mira", "description": "<BOT> trusts {{user}}.{{// Hm.}}", "personality": "Wary"}
V2 = {
    "spec": "chara_card_v2",
    "name": "Stale",
    "data": V1 | {"creator_notes": "Mine.", "first_mes": "Hi.", "character_book": BOOK},
}
PERSONA = "Mira trusts Jory.\n\nPersonality: Wary"


def png(**chunks):
    """With its text after the pixels, as cards have it."""
    Image.new("RGB", (4, 4)).save(image := io.BytesIO(), "PNG")
    added = io.BytesIO()
    for keyword, card in chunks.items():
        encoded = base64.b64encode(json.dumps(card).encode())
        putchunk(added, b"tEXt", keyword.encode() + b"\0" + encoded)
    return image.getvalue()[:-12] + added.getvalue() + image.getvalue()[-12:]


def charx(content, name="card.json"):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return file.getvalue()


def test_a_discord_export_gives_what_was_said_in_order_and_once(write):
    roll = {"title": "Attack", "fields": [{"name": "Damage", "value": "6"}]}
    preview = {"title": "A page", "url": "https://a.example"}
    reply = {"description": "**[Reply to:](https://a.example)** Hi"}
    messages = [
        post(1, "Joined the server.", type="GuildMemberJoin"),
        post(2, "Hi <@!2> <:wave:55>", mentions=[person(2, "tom")]),
        post(3, "https://a.example", person(1, "mira99"), embeds=[preview], type="Reply"),
        post(4, "", person(7, "Dice", bot=True), embeds=[roll], type="20"),
        post(5, "Arr.", person(8, "Pirate", bot=True), embeds=[reply]),
        post(6, "Meow.", person(8, "Cat", bot=True)),
        post(7, "", attachments=[{"fileName": "map.png"}]),
        post(8, "pk;edit Arr!"),
        post(9, "", forwardedMessage={"content": "Run."}),
        post(10, "Me too.", person(3, "other", "mira")),
        post(0, "Last.", timestamp="2024-03-01T09:00:00-02:00"),
    ]
    expected = [
        ("Mira", "Hi @tom :wave:"),
        ("Mira", "https://a.example"),
        ("Dice", "Attack\nDamage: 6"),
        ("Pirate", "Arr."),
        ("Cat", "Meow."),
        ("Mira", "(forwarded) Run."),
        ("mira (other)", "Me too."),
        ("Mira", "Last."),
    ]
    events = read(write(channel(*messages, messages[1])))
    assert said(events) == expected
    assert events[0].id == discord.event_id(2) == "discord-2"
    backwards = json.dumps(channel(*messages[:9][::-1]))
    assert said(read(write("\ufeff" + backwards, "saved.txt"))) == expected[:6]


def test_a_later_discord_export_edits_and_adds_and_an_earlier_one_undoes_nothing(story, bring):
    before = channel(post(1, "One."), post(2, "Two."))
    bring(before)
    story.edit("discord-1", witnesses=["Tom"])
    done = bring(channel(post(1, "First.", timestampEdited="2024-03-02"), post(3, "Three.")))
    assert (done.added, done.edited) == (1, 1)
    assert bring(before).duplicates == 2
    assert [(e.text, e.witnesses) for e in story.events()] == [
        ("First.", ["Tom"]),
        ("Two.", None),
        ("Three.", None),
    ]


def test_a_discord_export_is_never_held_whole(write):
    path = write(channel(*(post(n, f"{n} " + "rain " * 400) for n in range(3000))))
    tracemalloc.start()
    count = sum(1 for _ in discord.read(path, Reading()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 3000
    assert peak < path.stat().st_size / 5


def test_a_sillytavern_chat_gives_the_chosen_swipes(story, bring, write):
    chat = jsonl(
        HEADER,
        mes("Mira", "<think>Hm.</think> Hello.", swipes=["No.", "Hello."], swipe_id=1),
        mes("Jory", "Yes."),
        mes("Jory", "Yes."),
        mes("Jory", "Psst.", is_system=True),
        mes("System", "Night falls.", extra={"type": "narrator"}),
        mes("Note", "Fix this.", is_system=True, extra={"type": "comment"}),
    )
    done = bring(chat, "chat.jsonl")
    shown = [("Mira", "Hello."), ("Jory", "Yes."), ("Jory", "Yes."), (None, "Night falls.")]
    assert said(story.events()) == shown
    assert done.characters == ["Mira"]
    assert done.left_out == {"hidden messages, which --hidden keeps": 1, "notices": 1}
    assert said(read(write(chat), hidden=True)) == [*shown[:3], ("Jory", "Psst."), shown[3]]


def test_a_branch_shares_its_parents_messages_and_another_chat_does_not(bring):
    opening = [mes("Mira", "Hello."), mes("Jory", "Hi.")]
    bring(jsonl(HEADER, *opening, mes("Mira", "Left.")))
    assert bring(jsonl(*opening, mes("Mira", "Right."))).added == 1
    assert (
        bring(jsonl(*(line | {"send_date": "June 5, 2024 2:20pm"} for line in opening))).added == 2
    )


def test_a_long_chat_goes_on_through_the_proxy_with_nothing_doubled(story, bring, url):
    texts = [f"Line {n}." if n % 7 else "Yes." for n in range(2999)] + ["Goodnight."]
    lines = [mes(["Jory", "Mira"][n % 2], line, send_date=n) for n, line in enumerate(texts)]
    bring(chat := jsonl(HEADER, *lines))
    app = ChatApp(url, story.client, story=story.name)
    app.history, app.window = [[user, assistant][n % 2](t) for n, t in enumerate(texts)], 40
    app.send("Where were we?", "And then?")
    assert bring(chat).added == 0
    assert story.status().events == 3004
    assert [event.text for event in story.events(after=2990)] == app.said[2990:]


def test_openai_messages_read_alike_in_any_container(write):
    parts = [
        {"type": "text", "text": "A."},
        {"type": "image_url"},
        {"type": "input_text", "text": "B."},
    ]
    messages = [
        {"role": "developer", "content": "Narrate."},
        user(parts),
        {"role": "assistant", "content": None, "tool_calls": []},
        {"role": "tool", "content": "17"},
        assistant("C."),
        assistant("D.") | {"name": "Tom"},
    ]
    for content in (
        {"model": "any", "messages": messages},
        json.dumps(messages, indent=1),
        jsonl(*messages),
        jsonl({"messages": messages[:2]}, {"messages": messages[2:]}),
    ):
        events = read(write(content), character="Mira")
        assert said(events) == [("User", "A.\nB."), ("Mira", "C."), ("Tom", "D.")]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(V2).encode(),
        png(Chara=V2),
        png(chara={"name": "Old", "description": "Old."}, ccv3=V2),
        charx("\ufeff" + json.dumps(V2)),
        b"\xff\xd8\xff\xe0" + charx(json.dumps(V2)),
    ],
    ids=["json", "png", "png with both", "charx", "charx behind a jpeg"],
)
def test_a_card_reads_alike_however_it_is_packed(content):
    card = cards.read_file(io.BytesIO(content), Reading(user="Jory"))
    assert (card.name, card.persona) == ("Mira", PERSONA)
    assert [(p.text, p.witnesses) for p in card.lore] == [("(well) Mira hid a key.", ["Mira"])]


@pytest.mark.parametrize(
    ("card", "persona"),
    [
        (V1, PERSONA),
        ({"char_name": "Mira", "char_persona": "Wary."}, "Wary."),
        ({"spec": "chara_card_v3", "data": V1 | {"nickname": "Mi"}}, PERSONA.replace("Mira", "Mi")),
    ],
)
def test_every_version_of_a_card_gives_a_persona(card, persona):
    assert cards.read(card, Reading(user="Jory")) == cards.Card("Mira", persona, [])


def test_a_cards_lore_is_its_characters_and_a_lorebooks_is_everyones(story, bring):
    done = bring(png(chara=V2), "mira.png")
    assert (done.persona, done.added, done.position) == ("Mira", 1, 2)
    assert "--user" in done.notes[0]
    assert bring(V2).position == 2
    entries = {"0": {"key": ["inn"], "content": "The inn is old."}}
    bring({"entries": entries | {"1": {"content": "Off.", "disable": True}}})
    assert [fact.text for fact in story.recall("Tom").facts] == ["The inn is old."]
    assert "Mira hid a key." in story.recall("Mira").prompt


def test_lore_keeps_its_order_and_ids_however_it_is_saved():
    def ids(entries):
        book = {"entries": {uid: {"content": content} for uid, content in entries.items()}}
        return [pin.id for pin in cards.read(book, Reading()).lore]

    assert ids({"10": "Inn.", "9": "Cafe\u0301."}) == ids({"9": "Caf\u00e9.", "10": "Inn."})


def test_lore_that_was_unpinned_does_not_come_back(story, bring):
    bring({"spec": "lorebook_v3", "data": BOOK})
    story.unpin(story.pins()[0].id)
    assert (bring(BOOK).added, story.pins()) == (0, [])


LONG = json.dumps(channel(*(post(n, "Hi.") for n in range(900))), indent=1)
LAST = LONG[: LONG.index('"899"')].count("\n") + 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (LONG.replace('"899"', "oops"), f"line {LAST} is not valid JSON"),
        (LONG[: LONG.index('"899"')], f"line {LAST} is not valid JSON"),
        (LONG.replace('"899"', "null"), f"the message at line {LAST - 1}: id"),
        ('{"guild": {}, "messages": [' + "[" * 10**6, "nests over 5,000 deep"),
        ("[" * 10**6, "line 1 is not valid JSON"),
        (jsonl(HEADER), "no events"),
        (jsonl(mes("A", "b", is_system=True)), "--hidden"),
        (jsonl(HEADER, mes("A", "b"), {"mes": "c"}), "line 3: name"),
        (jsonl(mes("A", "b" * 32_001)), "line 1: text"),
        ({"messages": [user("a"), {"role": "model"}]}, "message 2 of the chat at line 1"),
        ('{\n"name": "Mira",\n"description" "x"}', "line 3 is not valid JSON"),
        ({"name": "Mira", "description": ""}, "no description"),
        ({"entries": [{"content": "a"}, {"content": "b" * 32_001}]}, "lore entry 2: text"),
        (jsonl(V1, V1), "line 2 follows a card"),
        ({"temperature": 1}, "not a Discord export"),
        (png(), "PNG with no card"),
        (png(chara=V2)[:-60], "damaged PNG"),
        (png(chara=[1]), "neither a character card nor a lorebook"),
        (b"RIFF....WEBP", "holds no card"),
        (charx("{}", "other.json"), "no card.json"),
        (charx("{}")[:-30], "zip that cannot be read"),
        (charx(b" " * (text.LARGEST + 1)), "card.json is larger than 32 MB"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_file_names_its_cause_and_stores_nothing(story, bring, content, cause):
    with pytest.raises(InvalidInput, match=cause):
        bring(content)
    assert story.recall("Mira").position == 0


@pytest.mark.parametrize("start", ["<!DOCTYPE html>", "====\nGuild: Inn\nChannel: hall"])
def test_discords_other_formats_do_not_pass_for_scripts(write, start):
    with pytest.raises(InvalidInput, match="Export it as JSON"):
        read(write(f"{start}\nMIRA: Hi.", "export.txt"))


def test_an_import_that_is_cut_off_is_finished_by_the_next(story, write):
    def cut_off(so_far):
        if so_far.added:
            raise KeyboardInterrupt

    path = write("\n".join(f"MIRA: Line {n % 50}." for n in range(1200)), "long.txt")
    with pytest.raises(KeyboardInterrupt):
        import_file(story.client, story.name, path, cut_off)
    assert 0 < story.status().events < 1200
    import_file(story.client, story.name, path)
    assert import_file(story.client, story.name, path).duplicates == story.status().events == 1200


def test_only_sync_calls_the_model_and_it_gives_an_estimate_first(story, write, url, model):
    def run(content, *options):
        words = ["import", str(write(content)), "--story", story.name, "--url", url, *options]
        return CliRunner().invoke(app, words)

    crowd = run(jsonl(*(mes(f"Guest {n}", "Hi.") for n in range(9))), "--sync")
    assert crowd.exit_code == 2
    assert story.name not in [found.name for found in story.client.stories()]
    chat = jsonl(mes("Mira", "The key is in the zqwell."), mes("Jory", "Oh."))
    assert "Added 2 events" in run(chat).stdout
    assert not model.calls
    estimate, done = run(chat, "--sync").stderr.splitlines()
    assert estimate.startswith("Mira has 2 events to read: about 1 model call")
    assert done == "Mira has read 2 of 2 events."
    assert story.memory("Mira").facts
