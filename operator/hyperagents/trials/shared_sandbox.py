"""A Job's shared sandbox as the environment of many trials at once.

All attempts come first. The sandbox is then reset for grading, and again for each of the domain's own answers, so that
no agent sees a hidden test and no answer can read the reference. A trial that fails there is run again alone, and is
blamed only if it fails again, so one task's crash costs the others nothing.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TypeVar

from hyperagents.api.progress import Blocked, Reason
from hyperagents.domain import Grade
from hyperagents.records.trial import TrialRecord
from hyperagents.records.trial_faults import DomainFailure
from hyperagents.sandbox.host.absent import AbsentSandbox
from hyperagents.sandbox.host.client import SandboxDied, SandboxError
from hyperagents.sandbox.host.environment import Environment, Environments
from hyperagents.trials.contenders import Attempt, Contender
from hyperagents.trials.environment import Place
from hyperagents.trials.task import TROUBLE, FinishedTrial, TrialTask
from hyperagents.trials.turns import Turns, Use

T = TypeVar("T")
AGENT_ATTEMPTS, AGENT_IS_GRADED, OWN_ATTEMPTS, OWN_IS_GRADED = range(4)


class SharedSandbox:
    def __init__(self, sandboxes: Environments, concurrency: int) -> None:
        # Without a sandbox, a trial starts no process, and takes too little CPU to hold up the others.
        self._turns = Turns(concurrency, is_staggered=not isinstance(sandboxes, AbsentSandbox))
        self._sandboxes, self._open_trials = sandboxes, 0

    @asynccontextmanager
    async def open(self, contender: Contender, task: TrialTask) -> AsyncIterator[Place]:
        place = _SharedPlace(self._sandboxes, self._turns, contender, task)
        self._open_trials += 1
        try:
            yield place
        except Blocked as blocked:
            self._turns.block(blocked)
            raise
        finally:
            if place.is_suspect:
                self._turns.resume()
            self._open_trials -= 1
            if not self._open_trials:  # the next trials are of another split or repeat
                self._turns.spoil()


@dataclass
class _SharedPlace:
    sandboxes: Environments
    turns: Turns
    contender: Contender
    task: TrialTask
    is_suspect: bool = False
    answer_outlives_it: bool = True

    async def attempt(self, attempt: Attempt) -> TrialRecord:
        async def work(sandbox: Environment | None) -> TrialRecord:
            async def same_sandbox() -> Environment:
                assert sandbox
                return sandbox

            return await self.contender.attempt(attempt, same_sandbox)

        rank = AGENT_ATTEMPTS if self.contender.is_agent else OWN_ATTEMPTS
        return await self._do(self._use(rank, self.contender.install), work)

    async def grade(self, work: Callable[[Environment | None], Awaitable[T]]) -> T:
        grading = self.task.grading
        rank = AGENT_IS_GRADED if self.contender.is_agent else OWN_IS_GRADED
        use = self._use(rank, lambda sandbox, _: grading.install_grader(sandbox)) if grading.needs_sandbox else None
        return await self._do(use, work)

    def finish(self, record: TrialRecord, grade: Grade | None) -> FinishedTrial:
        return FinishedTrial(record, grade)

    async def step_to_repeat(self, record: TrialRecord) -> None:
        return None

    def _use(self, rank: int, install: Callable[[Environment, int], Awaitable[None]]) -> Use:
        async def set_up(turns: int) -> Environment:
            try:
                await install(sandbox := await self.sandboxes.fresh(), turns)
            except (SandboxDied, SandboxError) as error:  # no task has run yet, so none is to blame
                raise Blocked(Reason.INTERRUPTED, f"the sandbox could not be set up: {error}") from None
            return sandbox

        return Use(rank, self.contender, set_up)

    async def _do(self, use: Use | None, work: Callable[[Environment | None], Awaitable[T]]) -> T:
        try:
            try:
                return await self._take_turn(use, work, alone=self.task.runs_alone)
            except TROUBLE as error:
                if not self._deserves_another_try(error):
                    raise
            return await self._take_turn(use, work, alone=True)
        except TROUBLE:
            # The domain may be at fault, so pay for no more answers until that is settled.
            self.is_suspect = True
            self.turns.pause()
            raise

    async def _take_turn(
        self, use: Use | None, work: Callable[[Environment | None], Awaitable[T]], *, alone: bool
    ) -> T:
        try:
            async with self.turns.take(use, alone=alone) as sandbox:
                return await work(sandbox)
        except Blocked as blocked:
            self.turns.block(blocked)
            raise
        except TROUBLE:
            if use:
                self.turns.spoil()
            raise

    def _deserves_another_try(self, error: Exception) -> bool:
        may_pass = isinstance(error, DomainFailure) and not error.if_the_answers
        return not self.task.runs_alone and (self.task.grading.prepared.concurrency > 1 or may_pass)
