"""Logs go to standard error: readable on a terminal, JSON lines elsewhere. No story text."""

import logging
import sys
import traceback
from contextvars import ContextVar

import structlog
from structlog.typing import EventDict, Processor

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
"""Stored with a demand, so that the logs of a pass name the request that bought it."""


def configure_logs() -> None:
    common: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        _stack_alone,
    ]
    render: Processor = structlog.processors.JSONRenderer()
    if sys.stderr.isatty():
        render = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
    structlog.configure(
        processors=[*common, render], logger_factory=structlog.WriteLoggerFactory(sys.__stderr__)
    )
    # Celery and Uvicorn log through the standard library.
    handler = logging.StreamHandler(sys.__stderr__)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(processor=render, foreign_pre_chain=common)
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)


def _stack_alone(_logger: object, _level: str, event: EventDict) -> EventDict:
    """An exception's type and stack, without its message, which may quote a story."""
    info = event.pop("exc_info", None)
    error = info[1] if isinstance(info, tuple) else info
    if isinstance(error, BaseException):
        stack = "".join(traceback.format_tb(error.__traceback__))
        event["exception"] = f"Traceback:\n{stack}{type(error).__name__}"
    return event
