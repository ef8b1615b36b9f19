import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from storymark.cli import app
from storymark.launcher.background import STORYMARK
from storymark_api.describe import descriptions
from tests.support import markers, settings_for
from tests.test_providers import truncating

ROOT = Path(__file__).parent.parent


@pytest.fixture
def run(tmp_path):
    def run(*words, model=None, **variables):
        environment = os.environ | settings_for(tmp_path, model).environment() | variables
        done = subprocess.run(
            [*STORYMARK, *map(str, words)],
            env=environment,
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert "Traceback" not in done.stdout + done.stderr
        return done

    return run


def test_import_then_recall(run, story, url, tmp_path):
    (tmp_path / "inn.txt").write_text("MIRA: The key is in the [red]well\x1b[2J.\nTOM: Oh.")
    for added in (2, 0):
        done = run("import", "inn.txt", "--story", story.name, "--url", url)
        assert f"Added {added} events" in done.stdout
    assert run("persona", story.name, "Tom", "Slow.", STORYMARK_URL=url).returncode == 0

    shown = run("recall", story.name, "tom", "key?", "--wait", 30, "--url", url).stdout
    assert "- MIRA: The key is in the [red]well\ufffd[2J." in shown
    assert json.loads(run("recall", story.name, "tom", "--json", "--url", url).stdout)["insights"]


def test_revising_forking_and_moving(story, url, tmp_path):
    def run(command, *words, name=story.name):
        done = CliRunner().invoke(app, [command, name, *map(str, words), "--url", url])
        assert done.exit_code == 0, done.output
        return done.stdout

    run("persona", "Mira", "Kind.", "--group", "Staff")
    run("append", "A zqold line.", "--id", "a", "--witness", "staff", "--set", "Is it dark? = yes")
    run("append", "A zqrude line.", "--id", "b", "--actor", "Tom")
    run("append", "A zqslip.", "--id", "c", "--private", "--actor", "Mira")
    run("pin", "Some zqlore.", "--id", "lore")
    assert "Is it dark? yes" in run("recall", "Mira", "--wait", 30)
    run("fork", save := story.name + " save", "--at-event", "a")
    run("edit", "a", "A zqnew line.", "--public")
    run("retract", "c")
    assert "Erased 1 event of Tom" in run("erase", "--actor", "Tom")
    assert run("events") == "     2  a  A zqnew line.\n"
    assert markers(run("recall", "Mira", "--as-of", 4)) == {"zqold", "zqslip"}
    assert markers(run("recall", "Mira", name=save)) == {"zqold"}

    run("rebuild", "Mira", "--everything")
    run("sync", "Mira")
    run("recall", "Mira", "--wait", 30)
    wrong, junk = re.findall(r"^fact-\w+", run("memory", "Mira"), re.M)
    run("correct", "Mira", wrong, "The zqtruth.")
    run("forget", "Mira", junk)
    run("unpin", "lore", "--erase")
    assert re.findall(r"mira (corrects|forgets)", run("pins")) == ["corrects", "forgets"]

    run("export", file := tmp_path / "file")
    listed = run("memory", "Mira")
    run("delete", "--yes")
    run("import", "--story", story.name, name=str(file))
    assert "The zqtruth.  (pinned)" in listed
    assert re.findall("^fact.*", run("memory", "Mira"), re.M) == re.findall("^fact.*", listed, re.M)


@pytest.mark.parametrize(
    ("words", "variables", "said"),
    [
        ("import gone.txt --story a", {}, "gone.txt: No such file"),
        ("recall a b --url 127.0.0.1:{port}", {}, "Cannot reach Storymark"),
        (
            "serve --port 0",
            {"STORYMARK_REDIS_URL": "redis://:hunter2@127.0.0.1:{port}"},
            "Cannot reach Redis",
        ),
        ("worker", {"STORYMARK_REDIS_URL": "127.0.0.1:{port}"}, "STORYMARK_REDIS_URL"),
        ("api --port 0", {"STORYMARK_QDRANT_URL": "http://127.0.0.1:{port}"}, "Cannot use Qdrant"),
        ("worker", {"STORYMARK_CHUNK_TOKENS": "lots"}, "STORYMARK_CHUNK_TOKENS"),
        ("doctor", {"OPENAI_BASE_URL": "http://127.0.0.1:{port}v1"}, "Error: OPENAI_BASE_URL"),
        ("doctor", {"OPENAI_API_KEY": "“hunter2”"}, "Error: OPENAI_API_KEY: holds a character"),
        (
            "demo",
            {"STORYMARK_MODEL": "m", "OPENAI_BASE_URL": "http://127.0.0.1:{port}"},
            "cannot be reached",
        ),
        ("demo", {"STORYMARK_LOCAL_MODEL": "gone.gguf"}, "no such file"),
    ],
)
def test_a_failure_is_one_clear_line(run, closed_port, words, variables, said):
    variables = {name: value.format(port=closed_port) for name, value in variables.items()}
    done = run(*words.format(port=closed_port).split(), **variables)
    assert done.returncode == 1
    assert said in done.stderr.splitlines()[-1]
    assert "hunter2" not in done.stderr


def test_a_port_in_use_is_named(run, url):
    assert "in use. See --host and --port" in run("serve", "--port", url.rpartition(":")[2]).stderr


def test_doctor_passes_a_sound_set_up_and_names_a_fault(run, url, model, story, closed_port):
    story.say("Hello.")
    story.settled("Mira")
    assert run("doctor", "--url", url, model=model).returncode == 0
    done = run(
        "doctor",
        "--json",
        "--url",
        url,
        model=model,
        OPENAI_BASE_URL=f"http://127.0.0.1:{closed_port}",
    )
    assert [f["part"] for f in json.loads(done.stdout) if f["state"] == "FAIL"] == ["Model"]
    assert done.returncode == 1


def test_doctor_finds_the_usual_mistakes(run, url, own_model, empty_redis, spare_redis):
    own_model.script = truncating(2048)
    empty_redis.config_set("appendonly", "no")
    mistakes = {"STORYMARK_MODLE": "x", "STORYMARK_REDIS_URL": spare_redis}
    done = run("doctor", "--json", "--url", url, model=own_model, **mistakes)
    found = {f["part"]: f["detail"] for f in json.loads(done.stdout) if f["state"] == "FAIL"}
    assert "Did you mean STORYMARK_MODEL?" in found["Settings"]
    assert "appendonly yes" in found["Redis"]
    assert "silently reads only 2,048 tokens" in found["Model"]


def test_the_demo_uses_the_configured_model(run, own_model):
    shown = run("demo", model=own_model, COLUMNS="200").stdout
    mira, hale = shown.split("What Mira remembers")[1].split("What Hale remembers")
    assert ("heron" in mira, "heron" in hale) == (True, False)
    assert f"{len(own_model.calls)} calls" in hale


@pytest.mark.heavy
@pytest.mark.timeout(1800)
def test_the_demo_runs_on_the_local_model(run):
    shown = run("demo", COLUMNS="300").stdout
    mira, hale = shown.split("What Mira remembers")[1].split("What Hale remembers")
    assert "flour barrel" in mira.split("Where is the silver key?")[1].splitlines()[0]
    assert "hook" in hale.split("Where is the silver key?")[1].splitlines()[0]
    assert "heron" not in hale.lower()
    for panel in (mira, hale):
        facts, insights = panel.split("Facts")[1].split("Insights")
        assert ("[" in facts, "[" in insights) == (True, True)


def test_the_quickstart_runs(url, model):
    done = subprocess.run(
        [sys.executable, ROOT / "examples/quickstart.py"],
        env=os.environ | {"STORYMARK_URL": url},
        capture_output=True,
        text=True,
        check=True,
    )
    mira, hale = done.stdout.split("What Hale remembers")
    assert ("the well" in mira, "the well" in hale) == (True, False)


def test_the_published_schemas_are_current():
    for name, text in descriptions().items():
        assert (ROOT / "schemas" / name).read_text() == text, "run `make schemas`"
