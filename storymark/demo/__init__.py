"""`storymark demo`: the real server and a real model, on a data folder that is thrown away."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console

from storymark.demo import show, story
from storymark.launcher import local_model
from storymark.launcher.background import background
from storymark_backends.settings import LOCAL, Settings
from storymark_producers.client import Client
from storymark_schemas.errors import Unavailable
from storymark_schemas.recall import Recall


def run_demo() -> None:
    console = Console(highlight=False, markup=False)
    settings = Settings.load()
    settings = settings.with_model(settings.model or LOCAL)
    model = str(settings.model)
    if model == LOCAL:
        model = settings.local_model
        console.print(f"Getting {model} ready. The first time, that is a large download.")
        local_model.fetch(settings)

    with _server(settings, console) as url, Client(url) as client:
        started = time.monotonic()
        client.append(story.NAME, story.EVENTS)
        for name, persona in story.PERSONAS.items():
            client.set_persona(story.NAME, name, persona)
            for question in story.QUESTIONS:
                client.declare(story.NAME, name, question)
        events = client.events(story.NAME)
        show.story(console, story.NAME, events, list(story.PERSONAS))

        recalls = {name: _remember(client, console, name) for name in story.PERSONAS}
        seconds = time.monotonic() - started
        for name, recall in recalls.items():
            show.memory(console, name, story.PERSONAS[name], recall, events)

        started = time.perf_counter()
        client.recall(story.NAME, next(iter(recalls)))
        recall_seconds = time.perf_counter() - started
        status = client.status(story.NAME)
    show.cost(console, model, status, seconds, recall_seconds)
    if settings.model == LOCAL:
        console.print("This small model makes mistakes; docs/models.md names better ones.")


@contextmanager
def _server(settings: Settings, console: Console) -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="storymark-") as folder:
        apart = {
            "data_dir": Path(folder),
            "redis_url": None,
            "qdrant_url": None,
            "drain_seconds": 0,
        }
        console.print("Starting Redis, the API and a worker.")
        with background(settings.model_copy(update=apart)) as server:
            yield server.url


def _remember(client: Client, console: Console, name: str) -> Recall:
    """Asking is what starts the work."""
    said = ""
    with console.status(f"{name} is remembering"):
        while (recall := client.recall(story.NAME, name, wait=1)).pending:
            if recall.degraded and not client.status(story.NAME).spend.calls:
                raise Unavailable(recall.degraded)
            if (progress := show.progress(name, recall)) != said:
                console.print(said := progress, style="dim")
    return recall
