"""The Celery worker. Its threads all enter one event loop, where the work is done."""

from anyio.from_thread import start_blocking_portal
from celery import signals

from storymark_backends.settings import Address, Settings
from storymark_backends.wake import TASK, celery_app
from storymark_workers.worker import open_worker


def run_worker(settings: Settings, local: Address | None) -> None:
    """Serve until SIGTERM or SIGINT."""
    assert settings.redis_url
    app = celery_app(settings.redis_url)
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(open_worker(settings, local)) as worker,
    ):

        @app.task(name=TASK)
        def work() -> None:
            portal.call(worker.drain)

        signals.setup_logging.connect(lambda **_: None, weak=False)  # Logs are set up already.
        signals.worker_ready.connect(lambda **_: portal.call(worker.start), weak=False)
        signals.worker_shutting_down.connect(lambda **_: portal.call(worker.stop), weak=False)
        # One thread more than there are slots, to take messages that find none free.
        threads = sum(worker.slots.values()) + 1
        app.Worker(
            pool_cls="threads",
            concurrency=threads,
            quiet=True,
            without_mingle=True,
            without_gossip=True,
            without_heartbeat=True,
        ).start()
