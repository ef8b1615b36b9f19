"""A pass: one bounded round of work on a view. It commits after each step."""

from storymark_backends.backends import Backends
from storymark_backends.model import Gateway
from storymark_backends.store.work import Job
from storymark_memory.reader import Reader
from storymark_workers import bookmarking, remembering
from storymark_workers.steps import Steps


async def run_pass(backends: Backends, gateway: Gateway, job: Job) -> None:
    assert job.view
    state = await backends.store.views.load(job.view)
    reader = Reader(backends, job.view, state.branch, state.last, state.proof, state.withheld)
    steps = Steps(job, reader, gateway)
    # A demand that only selected bookmarks buys only their sync.
    full = state.moved or bool(state.whole)
    if full:
        await bookmarking.choose(steps, state)
    more = await bookmarking.sync_active(steps, state, full=full)
    if full:
        more |= await remembering.remember(steps, state)
        await remembering.note_relevant(steps, state)
    await backends.store.work.finish(job, state.proof, state.changed, more=more)
