"""Logs go to standard error: readable on a terminal, JSON lines elsewhere. No story text."""

import sys

import structlog


def configure_logs() -> None:
    # Rich's tracebacks would show local variables, and with them story text.
    console = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
    json: list[structlog.typing.Processor] = [
        structlog.processors.format_exc_info,
        structlog.processors.JSONRenderer(),
    ]
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            *([console] if sys.stderr.isatty() else json),
        ],
        logger_factory=structlog.WriteLoggerFactory(sys.__stderr__),
    )
