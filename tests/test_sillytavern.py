"""The real SillyTavern, from npm, in Chromium, through the proxy: `pytest -m sillytavern`."""

import json
import secrets
import subprocess
from contextlib import suppress

import httpx
import pytest

from storymark.launcher.children import child
from storymark.launcher.services import listen
from tests.browser import chromium
from tests.chat_app import last_chat, memory_in
from tests.support import Story, echo, until

pytestmark = [pytest.mark.sillytavern, pytest.mark.timeout(900)]

VERSION = "1.19.0"
# By default it opens a browser, updates extensions, and downloads models and tokenizers.
CONFIG = {
    "browserLaunch": {"enabled": False},
    "whitelistDockerHosts": False,
    "enableDownloadableTokenizers": False,
    "extensions": {"enabled": False, "autoUpdate": False, "models": {"autoDownload": False}},
}


@pytest.fixture(scope="module")
def program(settings):
    folder = settings.cache_dir / f"sillytavern-{VERSION}"
    if not (package := folder / "node_modules" / "sillytavern").exists():
        words = ["npm", "install", "--ignore-scripts", "--prefix", folder, f"sillytavern@{VERSION}"]
        subprocess.run(words, check=True)
    return package


class Tavern:
    def __init__(self, page, client):
        self.page, self.client = page, client
        self.others = {story.name for story in client.stories()}

    def run(self, command):
        self.page.evaluate(
            "c => SillyTavern.getContext().executeSlashCommandsWithOptions(c)", command
        )

    def generating(self, action):
        ended = "window.ended"
        before = self.page.evaluate(ended)
        action()
        self.page.wait_for_function(f"{ended} > {before} && !document.body.dataset.generating")

    def send(self, text):
        def sent():  # It ignores a click while it is still saving the chat.
            self.page.evaluate("document.querySelector('#send_but').click()")
            return not self.page.input_value("#send_textarea")

        self.page.fill("#send_textarea", text)
        self.generating(lambda: until(sent))

    def menu(self, option):
        self.page.click("#options_button")
        self.generating(lambda: self.page.click(option))

    def edit(self, at, text):
        message = self.page.locator(f'.mes[mesid="{at}"]')
        message.locator(".mes_edit").click()
        message.locator("#curEditTextarea").fill(text)
        message.locator(".mes_edit_done").click()

    @property
    def said(self):
        chat = self.page.evaluate("SillyTavern.getContext().chat.map(m => [m.name, m.mes])")
        return [(name, " ".join(text.split())) for name, text in chat]

    def logs(self):
        names = {story.name for story in self.client.stories()} - self.others
        return {
            name: [
                (e.actor, " ".join(e.text.split())) for e in self.client.events(name, limit=1000)
            ]
            for name in names
        }

    def story(self, stories):
        """The one that reads exactly as the chat does, of this many."""
        logs = self.logs()
        assert self.said in logs.values()
        assert len(logs) == stories
        return next(name for name, log in logs.items() if log == self.said)


@pytest.fixture
def tavern(program, tmp_path, url, client, model):
    def answer(call):
        said = f"The trees whisper {secrets.token_hex(4)}, and the glade keeps you safe. " * 3
        return said.strip() if call.job == "Chat" else echo(call)

    model.script = answer
    settings = json.loads((program / "default/content/settings.json").read_text())
    settings |= {"firstRun": False, "main_api": "openai", "username": "Jory"}
    settings["power_user"]["auto_connect"] = True
    settings["oai_settings"] |= {
        "chat_completion_source": "custom",
        "custom_url": f"{url}/v1",
        "custom_model": "scripted",
    }
    (user := tmp_path / "data" / "default-user").mkdir(parents=True)
    (user / "settings.json").write_text(json.dumps(settings))
    (config := tmp_path / "config.yaml").write_text(json.dumps(CONFIG))
    with listen(0) as probe:
        address = f"http://127.0.0.1:{(port := probe.getsockname()[1])}"

    def is_up():
        with suppress(httpx.TransportError):
            return httpx.get(address, trust_env=False).is_success

    options = ["--configPath", config, "--dataRoot", user.parent, "--port", str(port)]
    command = ["node", program / "server.js", *options]
    with child("SillyTavern", command, log=tmp_path / "log") as server, chromium() as browser:
        server.wait_until(is_up)
        page = browser.new_page(viewport={"width": 1400, "height": 1000})
        page.route(lambda url: not url.startswith(address), lambda route: route.abort())
        page.goto(address)
        page.wait_for_function("window.SillyTavern?.getContext().characters.length")
        page.wait_for_function("SillyTavern.getContext().onlineStatus != 'no_connection'")
        page.evaluate(
            """() => {
                const {eventSource, eventTypes} = SillyTavern.getContext()
                window.ended = 0
                eventSource.on(eventTypes.GENERATION_ENDED, () => window.ended++)
            }"""
        )
        tavern = Tavern(page, client)
        tavern.run("/go Seraphina")
        try:
            yield tavern
        finally:
            page.screenshot(path=tmp_path / "last.png")


def test_after_each_thing_that_a_player_does_the_log_is_right(tavern, model, client):
    tavern.send("Hello. My dog is called zqbiscuit.")
    tavern.send("Where am I?")
    first = tavern.story(1)

    tavern.generating(lambda: tavern.page.click(".last_mes .swipe_right"))
    assert tavern.story(1) == first
    tavern.menu("#option_regenerate")
    assert tavern.story(1) == first
    tavern.menu("#option_continue")
    assert tavern.story(1) == first

    tavern.edit(2, "She only smiles.")
    tavern.send("Who are you?")
    assert tavern.story(1) == first
    tavern.run("/cut 3")
    tavern.send("Thank you.")
    assert tavern.story(1) == first
    tavern.menu("#option_impersonate")
    assert tavern.story(1) == first

    tavern.page.evaluate("$('#description_textarea').val('Seraphina is a zqspy.').trigger('input')")
    tavern.page.wait_for_function(
        "SillyTavern.getContext().getCharacterCardFields().description.includes('zqspy')"
    )
    tavern.send("You seem different.")
    assert tavern.story(1) == first
    assert "zqspy" in client._http.get(f"/v1/stories/{first}/export").text

    whole = tavern.said
    tavern.run("/branch-create 3")
    tavern.send("I leave the glade.")
    branch = tavern.story(2)
    assert tavern.logs()[first] == whole
    assert client.events(branch)[0].id == client.events(first)[0].id

    for n in range(14):
        tavern.send(f"I walk on, mile {n}. " + "The road is long and the turnips are many. " * 30)
    tavern.send("What is my dog called?")
    assert tavern.story(2) == branch
    assert str(last_chat(model)).count("zqbiscuit") == memory_in(model).count("zqbiscuit") > 0
    assert Story(client, branch).synced("Seraphina").insights

    tavern.run("/newchat")
    tavern.send("What is my dog called?")
    assert tavern.story(3) not in (first, branch)
    assert "zqbiscuit" not in str(last_chat(model))
