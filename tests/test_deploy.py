"""What can be checked of `deploy/` and the workflows without a container engine."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from contextlib import contextmanager
from pathlib import Path

import pytest
import rattler
import redis
from filelock import FileLock

from benchmarks.scripted import Raw, json_server
from storymark import Client
from storymark.launcher import redis_server
from storymark.launcher.background import background
from storymark.launcher.children import child
from storymark_api import metrics
from storymark_backends.settings import Settings
from storymark_schemas.status import Health
from tests.support import Story, filler, known, settings_for

pytestmark = pytest.mark.heavy

ROOT = Path(__file__).parents[1]
DEPLOY = ROOT / "deploy"
EXAMPLE = (DEPLOY / ".env.example").read_text()
OPERATIONS = ROOT / "docs/operations.md"
OURS = ("api", "worker")


@pytest.fixture(scope="module")
def tools():
    async def install():
        machine = rattler.VirtualPackage.detect()
        wanted = ["docker-compose", "actionlint"]
        records = await rattler.solve(["conda-forge"], wanted, virtual_packages=machine)
        await rattler.install(records, prefix, show_progress=False)

    prefix = Settings().cache_dir / "deploy-tools"
    prefix.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix.with_suffix(".lock")):
        if not (prefix / "installed").exists():
            asyncio.run(install())
            (prefix / "installed").touch()
    return prefix / "bin"


@pytest.fixture
def compose(tools, tmp_path):
    """The services as Compose reads them, from a copy that has no `.env` but the one given."""

    def services(env_file=EXAMPLE, **shell):
        shutil.copy(DEPLOY / "compose.yaml", tmp_path)
        (tmp_path / ".env").write_text(env_file)
        command = [tools / "docker-compose", "config", "--format", "json"]
        done = subprocess.run(command, cwd=tmp_path, env=shell, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout)["services"]

    return services


@contextmanager
def composes_redis(service, folder):
    """Redis under its command in the Compose file, but on a socket. Yields its URL."""
    _, config, *options = service["command"]
    [source] = [mount["source"] for mount in service["volumes"] if mount["target"] == config]
    folder.mkdir(exist_ok=True)
    socket = folder / "redis.sock"
    options += ["--dir", folder, "--port", "0", "--unixsocket", socket]
    command = [redis_server.program(Settings().cache_dir), DEPLOY / Path(source).name, *options]
    with child("Redis", command, log=folder / "redis.log") as server:
        server.wait_until(lambda: redis_server.answers(f"unix://{socket}"))
        yield f"unix://{socket}"


def with_redis_tools(command, **options):
    folder = Path(redis_server.program(Settings().cache_dir)).parent
    environment = {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run(command, env=environment, capture_output=True, **options)


def test_only_the_api_is_published_and_only_on_loopback(compose):
    published = [
        (name, port["host_ip"], port["published"])
        for name, service in compose().items()
        for port in service.get("ports", [])
    ]
    assert published == [("api", "127.0.0.1", "8470")]
    assert not any("network_mode" in service for service in compose().values())


def test_services_restart_and_ours_wait_for_the_stores(compose):
    services = compose()
    assert {service["restart"] for service in services.values()} == {"unless-stopped"}
    for name in OURS:
        waits = {other: on["condition"] for other, on in services[name]["depends_on"].items()}
        assert waits == {"redis": "service_healthy", "qdrant": "service_healthy"}


def test_every_variable_named_is_a_setting(tmp_path):
    files = [DEPLOY / name for name in ("compose.yaml", "Dockerfile", ".env.example")]
    text = "".join(file.read_text() for file in [*files, OPERATIONS])
    named = set(re.findall(r"\b(?:STORYMARK|OPENAI)_[A-Z_]+", text))
    assert named - set(settings_for(tmp_path).environment()) == {"STORYMARK_KEY"}


def test_the_example_loads_with_every_line_switched_on(compose, monkeypatch, tmp_path):
    services = compose(re.sub(r"(?m)^#(?=[A-Z])", "", EXAMPLE))
    for name, value in services["worker"]["environment"].items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path.parent)
    settings = Settings.load()
    assert (settings.model, settings.redis_url) == ("your-model", "redis://redis:6379")


@pytest.mark.parametrize(
    ("env_file", "shell", "drain"),
    [
        ("", {}, Settings.model_fields["drain_seconds"].default),
        ("STORYMARK_DRAIN_SECONDS=", {}, Settings.model_fields["drain_seconds"].default),
        ("STORYMARK_DRAIN_SECONDS=200.5", {}, 200.5),
        ("STORYMARK_DRAIN_SECONDS=200", {"STORYMARK_DRAIN_SECONDS": "5"}, 5),
    ],
)
def test_the_grace_period_outlasts_the_drain(compose, env_file, shell, drain):
    services = compose(env_file, **shell)
    for name in OURS:
        parts = re.findall(r"([\d.]+)([hms])", services[name]["stop_grace_period"])
        grace = sum(float(n) * {"h": 3600, "m": 60, "s": 1}[unit] for n, unit in parts)
        assert float(services[name]["environment"]["STORYMARK_DRAIN_SECONDS"]) == drain
        assert grace >= drain + 10


@pytest.mark.parametrize(
    ("service", "port", "path"), [("api", "8470", "/healthz"), ("qdrant", "6333", "/readyz")]
)
def test_a_health_check_passes_only_on_a_200(compose, closed_port, service, port, path):
    _, program, *words = compose()[service]["healthcheck"]["test"]
    program = sys.executable if program == "python" else program

    def passes(on):
        command = [program, *(word.replace(port, str(on)) for word in words)]
        return subprocess.run(command, capture_output=True).returncode == 0

    status = {}
    with json_server(lambda _method, target, _body: Raw(status.get(target, 404), {})) as url:
        for status[path] in (200, 503):
            assert passes(url.rpartition(":")[2]) == (status[path] == 200)
    assert not passes(closed_port)


def test_redis_keeps_what_it_is_given_and_no_snapshot(compose, tmp_path):
    with composes_redis(compose()["redis"], tmp_path / "r") as url, redis.from_url(url) as store:
        config = store.config_get("*")
    assert (config["appendonly"], config["save"]) == ("yes", "")
    assert (config["maxmemory-policy"], int(config["maxmemory"])) == ("noeviction", 2 * 2**30)


def test_a_backup_of_a_live_redis_restores_to_the_same_recall(compose, tmp_path, own_model):
    service, backup, new = compose()["redis"], tmp_path / "backup.rdb", tmp_path / "new"

    def restore(content):
        return with_redis_tools([DEPLOY / "restore.sh"], cwd=new, input=content).returncode

    with (
        composes_redis(service, tmp_path / "old") as url,
        background(settings_for(tmp_path / "before", own_model, redis_url=url)) as server,
    ):
        story = Story(Client(server.url), "inn")
        story.say("The physician bandaged my zqwound.", "Tom", ["Mira"])
        story.extend(filler(20))
        story.synced("Mira")
        before = story.settled("Mira", "doctor injury")
        socket = url.removeprefix("unix://")
        with_redis_tools(["redis-cli", "-s", socket, "--rdb", backup], check=True)
    assert before.facts
    assert known(before) == {"zqwound"}

    new.mkdir()
    assert restore(backup.read_bytes()[:-100]) != 0
    assert not any(new.iterdir())
    assert restore(backup.read_bytes()) == 0
    assert restore(backup.read_bytes()) != 0, "it overwrites nothing"

    own_model.calls.clear()
    with (
        composes_redis(service, new) as url,
        background(settings_for(tmp_path / "after", own_model, redis_url=url)) as server,
    ):
        assert Story(Client(server.url), "inn").settled("Mira", "doctor injury") == before
    assert not own_model.calls


def test_the_image_is_given_every_package_of_the_wheel():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {project["project"]["readme"], *(Path(package).parts[0] for package in packages)}
    assert needed <= set(re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text()))


def test_the_operations_page_names_only_real_metrics():
    health = Health.model_construct(**dict.fromkeys(Health.model_fields, 0))
    text = metrics.render(health, {}).decode()
    real = set(re.findall(r"(?m)^(?:# TYPE )?(storymark_\w+)", text))
    named = set(re.findall(r"\bstorymark_\w+", OPERATIONS.read_text()))
    assert named
    assert named <= real


def test_the_workflows_pass_actionlint(tools):
    command = [tools / "actionlint", *(ROOT / ".github/workflows").glob("*.yaml")]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_workflow_tests_the_qdrant_that_is_deployed(compose):
    workflow = (ROOT / ".github/workflows/qdrant.yaml").read_text()
    assert compose()["qdrant"]["image"].partition(":")[2] in workflow
    # Under another name, the tests that need the server would be skipped, and the run pass.
    [variable] = set(re.findall(r"STORYMARK_\w+", workflow))
    assert f'environ.get("{variable}")' in (ROOT / "tests/test_index.py").read_text()
