"""Running one step of a pass: ask the model, try again if need be, and commit."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

import structlog

from storymark_backends.model import Gateway
from storymark_backends.store.work import Failure, Job
from storymark_memory.model import Model, R
from storymark_memory.prompts import Prompt
from storymark_memory.reader import Reader
from storymark_schemas.errors import Refused, UnusableReply
from storymark_schemas.events import Event
from storymark_schemas.records import Record
from storymark_schemas.status import Spend
from storymark_workers.refusals import refused_line

# One for each try. The same prompt at zero would get the same unusable reply.
TEMPERATURES = (0.0, 0.5, 0.8)

logger = structlog.get_logger()


class StartOver(Exception):
    """A line that the pass has read is withheld from now on."""


@dataclass
class Steps:
    job: Job
    reader: Reader
    gateway: Gateway

    async def run(
        self,
        name: str,
        step: Callable[[Model], Awaitable[Sequence[Record]]],
        shown: Sequence[Event] = (),
        failure: Failure | None = None,
    ) -> Sequence[Record] | None:
        """None if no try gave a usable reply. That is committed too, as `failure`."""
        for temperature in TEMPERATURES:
            try:
                outcome = await step(_Try(self, temperature))
            except Refused as error:
                cause = f"{name}: {error}"
                await self._withhold_refused(shown, cause)
                break
            except UnusableReply as error:
                cause = f"{name}: {error}"
            else:
                await self.commit(outcome)
                return outcome
        logger.warning("step failed", step=name)
        await self.commit(replace(failure or Failure(), cause=cause))
        return None

    async def commit(self, outcome: Sequence[Record] | Failure) -> None:
        await self.reader.backends.store.work.commit(self.job, self.reader.proof, outcome)

    async def meter(self, spend: Spend) -> None:
        await self.reader.backends.store.work.spend(self.job.story, spend)

    async def _withhold_refused(self, shown: Sequence[Event], cause: str) -> None:
        suspects = [event for event in shown if event.position not in self.reader.withheld]
        if event := await refused_line(self.gateway, self.meter, suspects):
            note = f"{cause} The event {event.id!r} is now kept from the model."
            await self.commit(Failure(note, withheld=event.position))
            raise StartOver


@dataclass
class _Try:
    steps: Steps
    temperature: float

    async def ask(self, prompt: Prompt, reply: type[R]) -> R:
        gateway, was_degraded = self.steps.gateway, self.steps.gateway.degraded
        parsed = await gateway.ask(prompt.messages, reply, self.temperature, self.steps.meter)
        if was_degraded:  # At once, or new memory could be served with word that no model works.
            await self.steps.reader.backends.store.work.announce(None, has_model=True)
        return parsed
