"""Running one step of a pass: ask the model, within the step's budget of tries, and commit."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

import structlog

from storymark_backends.model import Gateway
from storymark_backends.store.views import PassState, SetAside, Unread
from storymark_backends.store.work import Job
from storymark_memory.model import Model, Reply
from storymark_memory.prompts import Prompt
from storymark_memory.reader import Reader
from storymark_schemas.errors import (
    Faltered,
    HandBack,
    RateLimited,
    Refused,
    TooLong,
    UnusableReply,
)
from storymark_schemas.events import Event
from storymark_schemas.records import Record
from storymark_schemas.status import Spend
from storymark_workers.refusals import refused_line

# One for each try. The same prompt at zero would get the same unusable reply.
TEMPERATURES = (0.0, 0.5, 0.8)
FALTER_PAUSE = 0.3
SUSPECT_AFTER = 6
"""Starts of one step, after which a rate limit may be the fault of its prompt."""
GIVE_UP_AFTER = 5
"""Steps in a row that are set aside, before the rest of a backlog is too."""

CUT_SHORT = "Its worker stopped, or met a fault, during the last try. See the worker logs."

logger = structlog.get_logger()


@dataclass
class Steps:
    job: Job
    state: PassState
    reader: Reader
    gateway: Gateway
    spend: Spend = field(default_factory=Spend)
    model_works: bool = False
    """Whether this pass has had a usable reply."""

    def __post_init__(self) -> None:
        self.store = self.reader.backends.store

    async def run(
        self,
        step: str,
        work: Callable[[Model], Awaitable[Sequence[Record]]],
        shown: Sequence[Event] = (),
        unread: Unread | None = None,
        rest: int | None = None,
    ) -> Sequence[Record] | None:
        """None if it is set aside. That leaves a range `unread`, of a backlog up to `rest`."""
        earlier = next((entry for entry in self.state.set_aside if entry.step == step), None)
        if earlier and not earlier.last_try:
            return None
        model, cause = _Tries(self, step, 1 if earlier else len(TEMPERATURES)), CUT_SHORT
        while model.made < model.most:
            try:
                records = await work(model)
            except _NoTryLeft:
                break
            except (UnusableReply, RateLimited) as error:
                cause = str(error)
                await self._look_into(error, model, shown)
            else:
                await self.store.work.commit(self.job, self.reader.proof, records, step)
                self.model_works |= model.made > 0
                if earlier:
                    self.state.set_aside.remove(earlier)
                return records
        if earlier:
            earlier.cause, earlier.last_try = cause, False
        entry = earlier or self._set_aside(step, cause, unread, rest)
        logger.warning("step set aside", step=step, cause=cause)
        await self.store.work.set_aside(self.job, self.reader.proof, step, entry)
        return None

    async def commit(self, records: Sequence[Record]) -> None:
        await self.store.work.commit(self.job, self.reader.proof, records)

    async def meter(self, spend: Spend, seconds: float) -> None:
        self.spend += spend
        await self.store.workers.spend(self.job.story, spend, seconds)

    async def _look_into(
        self, error: UnusableReply | RateLimited, model: _Tries, shown: Sequence[Event]
    ) -> None:
        """Raises if the step is not to blame, or if the pass could do better by starting over."""
        logger.info("try failed", step=model.step, cause=str(error))
        failing = self.store.workers.failing
        match error:
            case RateLimited() if model.suspect:
                await failing("unavailable", str(error), error.retry_after)
            case RateLimited():
                raise error
            case TooLong() if self.gateway.shrink(self.reader.chunk_tokens):
                await failing("too_long", None)
                logger.warning("chunks halved", tokens=self.gateway.chunk_tokens, cause=str(error))
                raise HandBack("Chunks are smaller now.")
            case TooLong():
                await failing("too_long", str(error))
                model.most = model.made  # The same prompt would be too long again.
            case Refused():
                await failing("refused", None)
                await self._withhold_refused(model.step, shown, str(error))
            case Faltered():
                await failing("faltered", str(error))
                if model.made == model.most:
                    await self.gateway.check(self.meter)
                else:
                    await asyncio.sleep(FALTER_PAUSE * model.made)
                return  # It is blameless until the provider is seen to take other prompts.
            case _:
                await failing("unusable", str(error))
        self.job.blameless.clear()

    async def _withhold_refused(self, step: str, shown: Sequence[Event], cause: str) -> None:
        suspects = [event for event in shown if event.position not in self.reader.withheld]
        if event := await refused_line(self.gateway, self.meter, suspects):
            at, note = event.position, f"{cause} The event {event.id!r} is kept from the model."
            entry = SetAside(step=f"line {at}", cause=note, unread=("chunk", at, at), withheld=at)
            await self.store.work.set_aside(self.job, self.reader.proof, step, entry)
            raise HandBack("A line that the pass has read is withheld.")

    def _set_aside(
        self, step: str, cause: str, unread: Unread | None, rest: int | None
    ) -> SetAside:
        """A range joins the one just before it, so that a bad day makes one entry and not many."""
        if unread:
            kind, first, last = unread
            for entry in self.state.set_aside:
                if entry.unread and entry.unread[::2] == (kind, first - 1) and not entry.withheld:
                    entry.cause, entry.in_a_row, entry.last_try = cause, entry.in_a_row + 1, True
                    end = rest if rest and entry.in_a_row >= GIVE_UP_AFTER else last
                    entry.unread, entry.changed = (kind, entry.unread[1], end), self.state.changed
                    return entry
        entry = SetAside(
            step=step, cause=cause, changed=self.state.changed, unread=unread, last_try=bool(unread)
        )
        self.state.set_aside.append(entry)
        return entry


class _NoTryLeft(Exception):
    pass


@dataclass
class _Tries:
    """The model, as one step sees it. Redis counts the tries, so that they outlive a crash."""

    steps: Steps
    step: str
    most: int
    made: int = 0
    suspect: bool = False
    """Whether the provider has just taken another prompt, after many pauses for this one."""

    async def ask[R: Reply](self, prompt: Prompt, reply: type[R]) -> R:
        steps = self.steps
        self.made, starts = await steps.store.work.count_try(steps.job, self.step)
        if self.made > self.most:
            raise _NoTryLeft
        self.suspect = False
        if starts > SUSPECT_AFTER:
            await steps.gateway.check(steps.meter)
            self.suspect = True
        temperature = TEMPERATURES[self.made - 1]
        return await steps.gateway.ask(prompt.messages, reply, temperature, steps.meter)
