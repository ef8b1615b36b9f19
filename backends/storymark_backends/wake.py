"""The wake-up: a Celery task, sent by name. It carries nothing, and losing it loses nothing."""

import ssl
from concurrent.futures import Future, ThreadPoolExecutor

import structlog
from celery import Celery

from storymark_backends.store.connection import ROOT, SOCKET_TIMEOUT

TASK = "storymark.work"

logger = structlog.get_logger()


def celery_app(redis_url: str) -> Celery:
    app = Celery("storymark", set_as_current=False)
    app.conf.update(
        broker_url=redis_url.replace("unix://", "redis+socket://").replace(
            "?db=", "?virtual_host="
        ),
        broker_use_ssl=redis_url.startswith("rediss:") and {"ssl_cert_reqs": ssl.CERT_REQUIRED},
        broker_transport_options={
            "global_keyprefix": ROOT + "celery:",
            "socket_timeout": SOCKET_TIMEOUT,
            "socket_connect_timeout": SOCKET_TIMEOUT,
        },
        broker_connection_max_retries=None,
        accept_content=["json"],
        task_ignore_result=True,
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_redirect_stdouts=False,
    )
    return app


class Waker:
    """Sends from a thread of its own, so that no request waits for the broker."""

    def __init__(self, redis_url: str) -> None:
        self._app = celery_app(redis_url)
        self._thread = ThreadPoolExecutor(1, "wake")
        self._last: Future[None] | None = None

    def wake(self) -> None:
        # One that has not left yet serves for this demand too.
        if self._last is None or self._last.running() or self._last.done():
            self._last = self._thread.submit(self._send)

    def _send(self) -> None:
        try:
            self._app.send_task(TASK, retry=False)
        except Exception as error:
            logger.warning("wake-up not sent; the sweep will find the work", cause=str(error))

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        self._app.close()
