"""The inspector in Chromium."""

import json
import re
import subprocess
import threading
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from benchmarks.scripted import Raw
from storymark import Client
from storymark.launcher import services
from storymark.launcher.background import STORYMARK, background
from tests.browser import chromium
from tests.support import Story, echo, filler, script, settings_for, until

pytestmark = pytest.mark.heavy

WHERE = "Where is the key?"
MARKUP = '<img src=x onerror="alert(1)"><b>&amp;'

expect.set_options(timeout=20_000)


class Inspector:
    def __init__(self, page):
        self.page, self.dialog = page, page.locator("dialog")
        self.events = page.locator(".event")

    def open(self, url, story=None, **state):
        state = {"story": story.name, **state} if story else state
        self.page.goto(f"{url}/#{urlencode(state)}")

    def panel(self, side=0):
        return self.page.locator(f"[data-side='{side}']")

    def card(self, text, side=0):
        return self.panel(side).locator(".card", has=self.page.locator(".summary", has_text=text))

    def event(self, text):
        return self.events.filter(has_text=text)

    def press(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    def on_event(self, text, action):
        self.event(text).hover()
        self.press(action, self.event(text))

    def submit(self, verb, **values):
        for name, value in values.items():
            self.dialog.locator(f"[name={name}]").fill(value)
        self.press(verb, self.dialog)

    def pick(self, text):
        self.page.get_by_role("searchbox").fill(text)
        self.page.keyboard.press("Enter")


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def ui(browser):
    """It fails a test whose page throws, breaks its policy, or calls another server."""
    faults, asked = [], []
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Failed to load" in line.text or faults.append(line.text))
        page.on("request", lambda request: asked.append(request.url))
        yield Inspector(page)
    assert faults == []
    assert len({url.split("/")[2] for url in asked}) == 1
    assert [url for url in asked if "sm_" in url] == []


@pytest.fixture
def inn(story, model):
    """The key moves at position 5, which Hale misses."""
    model.script = script(Facts=echo, Insights=echo)
    story.set_persona("Mira", "An innkeeper.")
    story.declare("Mira", WHERE)
    story.say("The key is on the hook.")
    story.say("Rain falls.")
    story.settled("Mira")
    story.say("I put the key in the well.", "Jory", ["Mira"])
    story.settled("Mira")
    return story


def test_two_characters_are_compared_along_the_timeline(ui, url, inn):
    ui.open(url)
    ui.pick(inn.name.upper())
    expect(ui.card(WHERE)).to_contain_text("in the well")
    expect(ui.page.locator("[data-position='5'] + .flags")).to_have_text(WHERE)
    expect(ui.page.locator(".missed")).to_have_count(0)

    ui.press("Compare")
    ui.pick("Hale")
    expect(ui.event("in the well")).to_contain_text("Hale missed this")
    expect(ui.panel(1)).to_contain_text("No memory yet")
    ui.page.reload()
    expect(ui.page.locator(".half-missed")).to_have_count(1)

    ui.press("Stop comparing")
    expect(ui.panel(1)).to_be_hidden()
    ui.press("Audience")
    ui.submit("Apply", names="Hale")
    expect(ui.page.locator(".missed")).to_contain_text(["in the well"])
    expect(ui.card(WHERE)).to_have_count(0)
    ui.page.go_back()
    expect(ui.card(WHERE)).to_be_visible()


def test_a_memory_opens_to_its_sources_and_the_slider_looks_back(ui, url, inn):
    ui.open(url, inn)
    ui.card(WHERE).click()
    changes = ui.page.get_by_label("How it changed").locator("li")
    expect(changes).to_contain_text(["in the well", "on the hook"])

    ui.card("I wonder").click()
    expect(ui.page.locator(".event.lit")).to_contain_text(["on the hook", "in the well"])
    expect(ui.page.locator(".card.lit")).to_contain_text(["in the well", "on the hook"])
    expect(ui.page.locator(".lit", has_text="Rain falls")).to_have_count(0)

    ui.page.get_by_role("slider").press("ArrowLeft")
    expect(ui.card(WHERE)).to_contain_text("on the hook")
    expect(ui.events).to_have_count(2)
    expect(ui.page.locator("[data-position='4'] + .flags")).to_have_text(WHERE)
    expect(ui.page).to_have_url(re.compile("as_of=4"))
    ui.page.get_by_role("slider").hover()
    ui.page.mouse.down()
    ui.page.mouse.move(0, 0)
    expect(ui.panel()).to_contain_text("Mira has witnessed nothing yet")
    ui.page.mouse.up()
    ui.press("Back to now")
    expect(ui.card(WHERE)).to_contain_text("in the well")


def test_it_follows_a_story_for_nothing_until_it_is_asked_to_catch_up(ui, url, inn, model):
    model.calls.clear()
    ui.open(url, inn, character="Mira", tab="query")
    expect(ui.events).to_have_count(3)
    inn.say("The key is in the attic.")
    expect(ui.events).to_have_count(4)
    ui.page.get_by_label("Query").fill("key")
    ui.page.get_by_label("Tokens").fill("90")
    ui.press("Recall")
    prompt = inn.recall("Mira", "key", as_of=6, max_tokens=90).prompt
    expect(ui.page.locator(".prompt")).to_have_js_property("textContent", prompt)
    assert prompt != inn.recall("Mira", as_of=6).prompt
    expect(ui.panel()).to_contain_text("1 behind")
    assert (model.calls, inn.client.health().due) == ([], 0)

    ui.press("Memory")
    ui.press("Catch up")
    expect(ui.card(WHERE)).to_contain_text("in the attic")
    expect(ui.panel()).to_contain_text("Up to date")
    expect(ui.page.locator("#report")).to_contain_text(f"Model calls {inn.status().spend.calls}")


def test_events_are_edited_retracted_and_forked(ui, url, inn):
    ui.open(url, inn)
    ui.on_event("Rain falls", "Fork here")
    ui.submit("Fork", into=inn.name)
    expect(ui.dialog).to_contain_text("There is already a story named")
    ui.submit("Fork", into=f"{inn.name} fork")
    expect(ui.page.locator("#title")).to_have_text(f"{inn.name} fork")
    expect(ui.events).to_have_count(2)
    ui.page.go_back()

    ui.on_event("in the well", "Retract")
    ui.submit("Retract")
    expect(ui.card(WHERE)).to_contain_text("on the hook")

    ui.page.get_by_role("list", name="Events").press("ArrowUp")
    ui.page.keyboard.press("Tab")
    ui.page.keyboard.press("Enter")
    ui.dialog.get_by_label("Everyone witnesses it").uncheck()
    ui.submit("Save", text="Snow falls.", witnesses="Hale\nSmith, J.")
    expect(ui.page.locator(".missed")).to_contain_text(["Snow falls."])
    assert [event.witnesses for event in inn.events()] == [None, ["Hale", "Smith, J."]]


def test_memories_are_corrected_forgotten_and_pinned(ui, url, inn):
    ui.open(url, inn)
    ui.card(WHERE).click()
    ui.press("Correct")
    ui.submit("Correct", text="In my apron.")
    expect(ui.card(WHERE).locator(".answer")).to_have_text("In my apron.")

    ui.card("Rain falls").click()
    ui.press("Forget", ui.card("Rain falls"))
    ui.submit("Forget")
    expect(ui.card("Rain falls")).to_have_count(0)

    ui.press("Pins")
    ui.press("Pin lore")
    ui.submit("Pin", text="The well is dry.")
    expect(ui.card("The well is dry.")).to_contain_text("pinned")
    ui.press("Pins")
    ui.press("Unpin", ui.dialog.locator(".pin", has_text="mira forgets"))
    expect(ui.dialog.locator(".pin")).to_contain_text(["In my apron.", "The well is dry."])
    expect(ui.card("Rain falls")).to_have_count(1)


def test_a_chat_shows_its_reply_or_why_there_is_none(ui, url, inn, model):
    heard = threading.Event()
    model.script = script(Chat=lambda call: heard.wait(20) and "In the well,\u2028I hear.")
    ui.open(url, inn, character="Mira", tab="chat")
    ui.page.get_by_label("Say").fill("Any news?")
    ui.press("Send")
    expect(ui.page.locator(".streaming")).to_be_visible()
    heard.set()
    expect(ui.events.last).to_contain_text("Mira: In the well, I hear.")
    expect(ui.page.locator(".streaming")).to_have_count(0)
    expect(ui.page.locator(".bubble.theirs")).to_have_count(1)
    assert [(e.actor, e.text) for e in inn.events()][-2] == ("Player", "Any news?")

    model.script = script(Chat=Raw(400, {"error": {"message": "Not today."}}))
    ui.page.get_by_label("Say").fill("And now?")
    ui.press("Send")
    expect(ui.panel().get_by_role("alert")).not_to_be_empty()
    model.script = script(Chat="Nothing new.")
    ui.press("Send")
    expect(ui.events.last).to_contain_text("Nothing new.")
    expect(ui.event("And now?")).to_have_count(1)

    broken = 'event: delta\ndata: {"text": "Half"}\n\nevent: error\ndata: {"detail": "Gone."}\n\n'
    ui.page.route("**/reply", lambda route: route.fulfill(body=broken))
    ui.press("Send")
    expect(ui.panel().get_by_role("alert")).to_have_text("Gone.")
    expect(ui.page.locator(".bubble", has_text="Half")).to_have_count(0)


def test_a_step_that_was_set_aside_is_shown_and_retried(ui, url, story, model):
    model.script = script(Facts="This is not JSON.")
    story.say("Rain falls.", "Mira")
    story.recall("Mira")
    ui.open(url, story)
    ui.page.get_by_role("button", name="Set aside 1 step").click()
    expect(ui.dialog).to_contain_text("Mira: facts of 1 to 1 is set aside.")
    model.script = script(Facts=echo)
    ui.press("Retry what is set aside")
    expect(ui.card("Rain falls")).to_be_visible()


def test_markup_in_text_and_names_stays_text(ui, url, client, model):
    story, name = Story(client, f"{MARKUP} #?%"), f"{MARKUP}/.."
    model.script = script(Facts=echo, Insights=echo, Chat=MARKUP)
    story.set_persona(name, MARKUP)
    story.say(MARKUP, name, [MARKUP], at=MARKUP, id="..", sets={MARKUP: MARKUP})
    story.pin([{"text": f"Lore {MARKUP}"}])
    story.settled(name)

    def holds_it(*selectors):
        for selector in selectors:
            expect(ui.page.locator(selector).first).to_contain_text(MARKUP)
        expect(ui.page.locator("img[src=x], :not(.figures span) > b")).to_have_count(0)

    ui.open(url)
    ui.page.get_by_role("searchbox").fill(MARKUP)
    holds_it(".options button")
    ui.page.keyboard.press("Enter")
    ui.card("I wonder").click()
    holds_it("#title", ".who", ".persona", ".time", ".actor", ".flag", ".answer", ".trace")
    for opener in (ui.page.locator(".figures"), ui.page.get_by_role("button", name="Pins")):
        opener.click()
        holds_it("dialog")
        ui.press("Close")
    ui.press("Query")
    holds_it(".prompt")
    ui.press("Chat")
    ui.press("Send")
    expect(ui.events).to_have_count(2)
    holds_it(".bubble")
    ui.events.first.hover()
    ui.press("Retract")
    holds_it("dialog")
    ui.submit("Retract")
    until(lambda: ".." not in [event.id for event in story.events()])


def test_a_long_story_is_a_window_that_moves(ui, url, story):
    story.extend(filler(3000, start=1))
    ui.open(url, story, character="Mira")

    def number(n):
        return ui.event(f"number {n}.")

    expect(number(3000)).to_be_in_viewport()
    story.extend(filler(1, start=3001))
    expect(number(3001)).to_be_in_viewport()

    first = int(ui.events.first.get_attribute("data-position"))
    ui.page.locator("#events").evaluate("list => list.scrollTop = 0")
    expect(number(first - 30)).to_be_attached()
    expect(number(first)).to_be_in_viewport()

    ui.page.get_by_label("Go to a position").fill("1500")
    ui.page.keyboard.press("Enter")
    expect(number(1500)).to_be_in_viewport()
    story.extend(filler(1, start=3002))
    expect(ui.page.locator("#report")).to_contain_text("3,002")
    expect(number(1500)).to_be_in_viewport()
    assert ui.events.count() < 200
    ui.page.reload()
    expect(number(1500)).to_be_in_viewport()
    ui.press("Latest ↓")
    expect(number(3002)).to_be_in_viewport()

    for batch in range(5):
        story.pin([{"text": f"Lore {batch} {n}."} for n in range(1000)])
    expect(ui.events).to_have_count(0)
    ui.press("Earlier events")
    expect(number(3002)).to_be_in_viewport()


def test_a_new_user_starts_a_story_and_then_keys_are_made(ui, tmp_path):
    with services.with_redis(settings_for(tmp_path)) as settings:

        def key(right):
            command = [*STORYMARK, "keys", "create", "Test", "--right", right, "--json"]
            return json.loads(subprocess.check_output(command, env=settings.environment()))["key"]

        with background(settings, "api") as server:
            ui.open(server.url)
            expect(ui.page.get_by_role("heading", name="No stories yet")).to_be_visible()
            ui.press("Start a story")
            ui.submit("Add", story="Inn", text="Rain falls.", actor="Mira")
            expect(ui.panel()).to_contain_text("No memory yet")

            reader, admin = key("recall"), key("admin")
            expect(ui.dialog).to_contain_text("Enter a key")
            expect(ui.events).to_be_hidden()
            ui.page.reload()  # The page's own files need no key.
            ui.submit("Use key", secret="sm_guess")
            expect(ui.dialog).to_contain_text("This key is unknown")
            ui.submit("Use key", secret=reader)
            ui.on_event("Rain falls", "Edit")
            ui.submit("Save", text="Snow falls.")
            expect(ui.dialog).to_contain_text(
                "Refused. This call needs a key with the right `admin`"
            )
            ui.press("Cancel")
            ui.press("Chat")
            ui.press("Send")
            expect(ui.panel().get_by_role("alert")).to_contain_text("the right `chat`")

            ui.press("Key")
            ui.submit("Use key", secret=admin)
            ui.page.reload()
            ui.on_event("Rain falls", "Edit")
            ui.submit("Save", text="Snow falls.")
            expect(ui.event("Snow falls.")).to_contain_text("edited")
            assert "sm_" not in ui.page.url
            assert Client(server.url, reader).events("Inn")[0].text == "Snow falls."
        expect(ui.page.locator("#trouble")).to_contain_text("does not answer")
