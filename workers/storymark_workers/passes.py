"""A pass: one bounded round of work on a view. It commits after each step."""

import time

import structlog

from storymark_backends.backends import Backends
from storymark_backends.model import Gateway
from storymark_backends.store.work import Job
from storymark_memory.reader import Reader
from storymark_workers import bookmarking, remembering
from storymark_workers.steps import Steps

logger = structlog.get_logger()


async def run_pass(backends: Backends, gateway: Gateway, job: Job) -> None:
    assert job.view
    started = time.monotonic()
    state = await backends.store.views.load(job.view)
    reader = Reader(
        backends,
        job.view,
        state.branch,
        state.last,
        state.proof,
        {entry.withheld for entry in state.set_aside if entry.withheld},
        gateway.chunk_tokens,
    )
    steps = Steps(job, state, reader, gateway)
    # A demand that only selected bookmarks buys only their sync.
    full = state.moved or bool(state.whole) or state.redo is not None
    if full:
        await bookmarking.choose(steps, state)
    more = await bookmarking.sync_active(steps, state, full=full)
    if full:
        more |= await remembering.remember(steps, state)
        await remembering.note_relevant(steps, state)
    await backends.store.work.finish(job, state.proof, state.changed, more=more)
    logger.info("pass done", seconds=round(time.monotonic() - started, 3), **dict(steps.spend))
