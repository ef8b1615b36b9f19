"""Running one step of a pass: ask the model, try again if need be, and commit."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial

import structlog

from storymark_backends.model import Gateway
from storymark_backends.store.work import Failure, Job, Outcome
from storymark_memory.model import Model, R
from storymark_memory.prompts import Prompt
from storymark_memory.reader import Reader
from storymark_schemas.errors import UnusableReply

# One for each try. The same prompt at zero would get the same unusable reply.
TEMPERATURES = (0.0, 0.5, 0.8)

logger = structlog.get_logger()


@dataclass
class Steps:
    job: Job
    reader: Reader
    gateway: Gateway

    async def run(
        self, name: str, step: Callable[[Model], Awaitable[Outcome]], failure: Failure | None = None
    ) -> Outcome | None:
        """None if no try gave a usable reply. That is committed too, as `failure`."""
        for temperature in TEMPERATURES:
            try:
                outcome = await step(_Try(self, temperature))
            except UnusableReply as error:
                cause = f"{name}: {error}"
            else:
                await self.commit(outcome)
                return outcome
        logger.warning("step failed", step=name)
        await self.commit(replace(failure or Failure(), cause=cause))
        return None

    async def commit(self, outcome: Outcome | Failure) -> None:
        work = self.reader.backends.store.work
        self.reader.proof = await work.commit(self.job, self.reader.proof, outcome)


@dataclass
class _Try:
    steps: Steps
    temperature: float

    async def ask(self, prompt: Prompt, reply: type[R]) -> R:
        meter = partial(self.steps.reader.backends.store.work.spend, self.steps.job.story)
        return await self.steps.gateway.ask(prompt.messages, reply, self.temperature, meter)
