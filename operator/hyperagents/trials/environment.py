"""Where a trial takes place: a Job's shared sandbox, or the task's own containers."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Literal, Protocol, TypeVar

from hyperagents.domain import Grade
from hyperagents.records.trial import TrialRecord
from hyperagents.sandbox.host.environment import Environment
from hyperagents.trials.contenders import Attempt, Contender
from hyperagents.trials.task import FinishedTrial, TrialTask

T = TypeVar("T")
Step = Literal["attempt", "grade"]


class Place(Protocol):
    """One trial's use of an environment. `attempt` and `grade` raise one of TROUBLE if this trial is its cause."""

    @property
    def answer_outlives_it(self) -> bool:
        """Whether an answer can be graded once the sandbox in which it was given is gone."""

    async def attempt(self, attempt: Attempt) -> TrialRecord: ...

    async def grade(self, work: Callable[[Environment | None], Awaitable[T]]) -> T:
        """Does the work where no agent is running."""

    def finish(self, record: TrialRecord, grade: Grade | None) -> FinishedTrial:
        """Adds what only the environment saw."""

    async def step_to_repeat(self, record: TrialRecord) -> Step | None:
        """The first step that an outage spoiled, if the outage is over."""


class TrialEnvironment(Protocol):
    def open(self, contender: Contender, task: TrialTask) -> AbstractAsyncContextManager[Place]: ...
