"""Minutes of faults, and of requests that nobody would think of."""

import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.chaos.run import chaos
from storymark import Client
from storymark.launcher.background import background
from tests.support import Story, settings_for

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(900)]

# Most requests name a story, a character and an event that exist, so that they get past the 404.
# A `wait` is cut short, and the story is made again whenever it has been deleted.
HOOKS = """
import zlib, schemathesis
from storymark import Client

@schemathesis.serializer("application/x-ndjson")
def lines(context, value):
    return str(value).encode(errors="replace")

@schemathesis.hook
def before_call(context, case, kwargs):
    if zlib.crc32(repr((case.body, case.query, case.path_parameters)).encode()) % 4:
        known = {"story": "inn", "name": "Mira", "id": "1"}
        case.path_parameters = {name: known[name] for name in case.path_parameters or {}}
    if isinstance(case.body, dict) and type(case.body.get("wait")) in (int, float):
        case.body["wait"] = min(case.body["wait"], 0.1)

@schemathesis.hook
def after_call(context, case, response):
    if response.status_code in (204, 404):
        with Client(URL) as client:
            if "inn" not in [story.name for story in client.stories()]:
                client.append("inn", [{"id": "1", "text": "Rain."}])
"""


def test_chaos_in_short():
    assert chaos(stories=20, events=2000, seed=0) == []


def test_no_request_that_the_description_suggests_gets_a_5xx(tmp_path, own_model):
    with background(settings_for(tmp_path, own_model)) as server:
        story = Story(Client(server.url), "inn")
        story.say("The zqkey is in the well.", id="1")
        story.settled("Mira")
        (tmp_path / "hooks.py").write_text(f"URL = {server.url!r}\n{HOOKS}")
        options = "--checks not_a_server_error --seed 1 --max-examples 30 --no-color"
        command = [Path(sys.executable).with_name("st"), "run", f"{server.url}/openapi.json"]
        done = subprocess.run(
            [*command, *options.split(), "--suppress-health-check", "all"],
            env={"SCHEMATHESIS_HOOKS": "hooks"},
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
    print(done.stdout[-6000:])
    assert done.returncode == 0
    assert "Traceback" not in server.child.log.read_text()
