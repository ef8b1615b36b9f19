"""Most tests share one real deployment: Redis, the API, a Celery worker and the embedded index."""

import secrets
import socket

import pytest
import redis
from hypothesis import settings as hypothesis_settings

from benchmarks.scripted import scripted_model
from storymark import Client
from storymark.launcher.background import background
from storymark.launcher.redis_server import embedded_redis
from tests.chat_app import ChatApp, fresh_reply
from tests.in_process import in_process
from tests.support import Story, echo, script, settings_for, until

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_model():
    with scripted_model(echo) as model:
        yield model


@pytest.fixture(scope="session")
def settings(tmp_path_factory, shared_model):
    return settings_for(tmp_path_factory.mktemp("shared"), shared_model)


@pytest.fixture(scope="session")
def url(settings):
    with background(settings) as server:
        yield server.url
    assert server.child.process.returncode == 0
    assert "Traceback" not in server.child.log.read_text()


@pytest.fixture(scope="session")
def client(url):
    with Client(url) as client:
        yield client


@pytest.fixture(scope="session")
def raw_redis(settings, url):
    with embedded_redis(settings) as redis_url, redis.Redis.from_url(redis_url) as connection:
        yield connection


@pytest.fixture
def model(shared_model, client):
    shared_model.calls.clear()
    yield shared_model
    shared_model.script = echo
    until(lambda: not client.health().due)


@pytest.fixture
def story(client, model):
    return Story(client, f"story {secrets.token_hex(4)}")


@pytest.fixture
def own_model():
    """For tests that start a deployment of their own."""
    with scripted_model(echo) as model:
        yield model


@pytest.fixture
def closed_port():
    """A port of ours on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture(scope="session")
def spare_redis(tmp_path_factory):
    with embedded_redis(settings_for(tmp_path_factory.mktemp("spare"))) as url:
        yield url


@pytest.fixture
def empty_redis(spare_redis):
    with redis.Redis.from_url(spare_redis) as connection:
        connection.flushall()
        yield connection


@pytest.fixture
def deploy(tmp_path, own_model, spare_redis, empty_redis):
    """Starts a deployment in this process, on `own_model` and `empty_redis`, with more settings."""
    return lambda **more: in_process(
        settings_for(tmp_path, own_model, redis_url=spare_redis, **more)
    )


@pytest.fixture
def open_chat(url, client, model):
    model.script = script(Chat=fresh_reply)
    return lambda **options: ChatApp(url, client, **options)


@pytest.fixture(params=["by its history", "by its headers"])
def app(request, open_chat, story):
    """A chat app, three turns into a chat."""
    app = open_chat(**{"story": story.name} if request.param == "by its headers" else {})
    app.send(f"Hello, {secrets.token_hex(4)}.", "A room, please.", "How much?")
    return app
