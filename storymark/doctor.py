"""`storymark doctor`: try each part, and say what to do about any that fails."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from storymark.launcher import local_model, redis_server, services
from storymark_backends.index import embedder
from storymark_backends.model import HELLO, NO_MODEL, Gateway, Greeting
from storymark_backends.settings import LOCAL, Settings
from storymark_producers.client import Client
from storymark_schemas.errors import StorymarkError, Unavailable
from storymark_schemas.status import Spend

State = Literal["ok", "note", "FAIL"]
Verdict = tuple[State, str]


@dataclass
class Finding:
    part: str
    state: State
    detail: str


def examine(url: str | None) -> list[Finding]:
    settings = Settings.load()
    checks: dict[str, Callable[[], Verdict]] = {
        "Redis": lambda: _redis(settings),
        "Index": lambda: asyncio.run(_index(settings)),
        "Embedder": lambda: _embedder(settings),
        "Model": lambda: asyncio.run(_model(settings)),
        "Server": lambda: _server(url),
    }
    findings = []
    for part, check in checks.items():
        try:
            findings.append(Finding(part, *check()))
        except StorymarkError as error:
            findings.append(Finding(part, "FAIL", str(error)))
    return findings


def _redis(settings: Settings) -> Verdict:
    if settings.redis_url:
        asyncio.run(services.check_redis(settings.redis_url))
        return "ok", "STORYMARK_REDIS_URL answers."
    redis_server.program(settings.cache_dir)
    return "ok", f"Embedded; while it runs, its socket is {redis_server.socket_path(settings)}"


async def _index(settings: Settings) -> Verdict:
    if not settings.qdrant_url:
        return "ok", f"Embedded, in {settings.data_dir / 'index'}"
    from storymark_backends.index.server import ServerAdapter

    await (await ServerAdapter.connect(settings)).close()
    return "ok", "STORYMARK_QDRANT_URL answers."


def _embedder(settings: Settings) -> Verdict:
    embedder.Embedder(settings.cache_dir).embed(["A test."])
    return "ok", embedder.NAME


async def _model(settings: Settings) -> Verdict:
    if not settings.model:
        return "note", NO_MODEL
    if settings.model == LOCAL:
        local_model.check_installed()
        return "ok", f"Local: {settings.local_model}, fetched when a worker first starts."

    async def ignore(_: Spend) -> None:
        pass

    gateway = Gateway(settings, settings.model)
    try:
        await gateway.ask([{"role": "user", "content": HELLO}], Greeting, 0, ignore)
    finally:
        await gateway.close()
    return "ok", f"{settings.model} answers in JSON."


def _server(url: str | None) -> Verdict:
    try:
        with Client(url) as client:
            health = client.health()
    except Unavailable as error:
        return "FAIL" if url else "note", str(error)
    if health.degraded:
        return "note" if health.degraded == NO_MODEL else "FAIL", health.degraded
    if health.dead_letters:
        return (
            "note",
            f"{health.dead_letters} inbox entries were refused: see storymark:inbox:dead.",
        )
    return "ok", f"Running, with {health.due} passes due."
