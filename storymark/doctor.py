"""`storymark doctor`: try each part, and say what to do about any that fails."""

import asyncio
import os
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Literal

from dotenv import dotenv_values

from storymark.launcher import local_model, redis_server, services
from storymark_backends.index.embedder import NAME, BuiltIn
from storymark_backends.index.served import Served
from storymark_backends.model.gateway import HELLO, Gateway, Greeting
from storymark_backends.settings import LOCAL, Settings
from storymark_backends.store import Store
from storymark_backends.store.workers import NO_MODEL
from storymark_producers.client import Client
from storymark_schemas.errors import Forbidden, StorymarkError, Unavailable
from storymark_schemas.status import Spend

CLIENT_SETTINGS = ("STORYMARK_URL", "STORYMARK_KEY")
INSTRUCTION_TOKENS = 700
NEARLY_FULL = 0.8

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
        "Settings": lambda: _settings(settings),
        "Redis": lambda: _redis(settings),
        "Index": lambda: asyncio.run(_index(settings)),
        "Embedder": lambda: asyncio.run(_embedder(settings)),
        "Model": lambda: asyncio.run(_model(settings)),
        "Server": lambda: _server(settings, url),
    }
    findings = []
    for part, check in checks.items():
        try:
            findings.append(Finding(part, *check()))
        except StorymarkError as error:
            findings.append(Finding(part, "FAIL", str(error)))
    return findings


def _settings(settings: Settings) -> Verdict:
    known = [*settings.environment(), *CLIENT_SETTINGS]
    in_file = {name.upper() for name in dotenv_values(".env", encoding="utf-8-sig")}
    for name in sorted({*map(str.upper, os.environ), *in_file}):
        if name.startswith("STORYMARK_") and name not in known and "_TEST_" not in name:
            meant = get_close_matches(name, known, 1, 0.8)
            return "FAIL", f"{name} is no setting.{f' Did you mean {meant[0]}?' if meant else ''}"
    for name in in_file.intersection(CLIENT_SETTINGS).difference(os.environ):
        return "note", f"{name} is in .env, but is read only from the environment."
    caps = f"{settings.tokens_per_day:,} tokens a day, {settings.story_tokens_per_day:,} a story"
    return "ok", f"Spending is capped at {caps}."


def _redis(settings: Settings) -> Verdict:
    if not settings.redis_url:
        redis_server.program(settings.cache_dir)
        return "ok", f"Embedded; while it runs, its socket is {redis_server.socket_path(settings)}"

    async def read(store: Store) -> dict[str, Any]:
        await store.connection.check()
        with store.connection.translated():
            return dict(await store.connection.redis.info())

    info = services.on_store(settings, read)
    if not info.get("aof_enabled"):
        return "FAIL", "It has no append-only file, so a restart loses stories. Set appendonly yes."
    if info.get("aof_last_write_status", "ok") != "ok":
        return "FAIL", "It cannot write its append-only file. Is its disk full?"
    if info["used_memory"] > NEARLY_FULL * (info.get("maxmemory") or float("inf")):
        return "FAIL", "It is nearly full, and will then refuse events. Raise its maxmemory."
    if info.get("maxmemory_policy", "noeviction") != "noeviction":
        return "note", "When full it may evict the counts that caps rest on. Set noeviction."
    return "ok", "STORYMARK_REDIS_URL answers, and keeps what it is given."


async def _index(settings: Settings) -> Verdict:
    if not settings.qdrant_url:
        return "ok", f"Embedded, in {settings.data_dir / 'index'}"
    from storymark_backends.index.server import check

    await check(settings)
    return "ok", "STORYMARK_QDRANT_URL answers."


async def _embedder(settings: Settings) -> Verdict:
    if not settings.embedder:
        await BuiltIn(settings.cache_dir).query("A test.")
        return "ok", NAME
    async with aclosing(Served(settings, settings.embedder)) as served:
        return "ok", f"{settings.embedder} gives vectors of {len(await served.sample())} numbers."


async def _model(settings: Settings) -> Verdict:
    if not settings.model:
        return "note", NO_MODEL
    if settings.needs_local:
        local_model.check_installed()
    if settings.model == LOCAL:
        return "ok", f"Local: {settings.local_model}, fetched when a worker first starts."

    async def ignore(spend: Spend, seconds: float) -> None:
        pass

    # As long as a pass's prompt, which shows up a context that is too short.
    filler = "rain " * (settings.chunk_tokens + INSTRUCTION_TOKENS)
    async with aclosing(Gateway(settings, settings.model)) as gateway:
        await gateway.check(ignore)
        await gateway.ask([{"role": "user", "content": f"{filler}\n{HELLO}"}], Greeting, 0, ignore)
    return "ok", f"{settings.model} reads a whole prompt, and answers in JSON."


def _server(settings: Settings, url: str | None) -> Verdict:
    try:
        with Client(url) as client:
            health = client.health()
            with suppress(Forbidden):
                client.stories()  # Health answers whether or not the key is right.
    except Unavailable as error:
        return "FAIL" if url else "note", str(error)
    if health.degraded:
        return "note" if health.degraded == NO_MODEL else "FAIL", health.degraded
    if health.set_aside:
        return "FAIL", "Steps are set aside. `storymark status STORY` says why; then `retry`."
    if health.embedder and not health.embedder.startswith(settings.embedder or NAME):
        return "note", f"The workers embed with {health.embedder}. Every process must use the same."
    if health.dead_letters:
        return (
            "note",
            f"{health.dead_letters} inbox entries were refused: see storymark:inbox:dead.",
        )
    return "ok", f"Running. Workers: {health.workers}. Passes due: {health.due}."
