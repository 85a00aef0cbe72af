"""What `run_trial` is given as its task, and what it returns."""

from dataclasses import dataclass
from typing import Any, Protocol

from hyperagents.domain import AgentFailure, Grade, Task
from hyperagents.records.trial import TrialRecord
from hyperagents.records.trial_faults import DomainFailure
from hyperagents.sandbox.host.client import SandboxDied, SandboxError
from hyperagents.trials.grading import Grading
from hyperagents.trials.verifiers import Verifier

# Either the agent or the domain may have caused these.
TROUBLE = (SandboxDied, SandboxError, DomainFailure)
BREAKDOWNS = (AgentFailure, *TROUBLE)


class Records(Protocol):
    """Where the trials of one contender on one split are kept."""

    async def store(self, position: int, record: TrialRecord) -> TrialRecord:
        """Returns the stored record. If there already was one, that is kept."""

    def with_keys(self, position: int, attempted: TrialRecord) -> TrialRecord:
        """Marks a new answer with what decided it, if a successor may reuse it."""

    async def seeds_answer(self, position: int) -> Any:
        """None if the seed has given none, or is the contender."""


@dataclass(frozen=True)
class TrialTask:
    task: Task
    position: int
    grading: Grading
    records: Records | None = None
    """Without them, nothing is stored."""
    answered: TrialRecord | None = None
    """The stored record of an earlier attempt that has not been graded."""
    verifier: Verifier | None = None
    """With one, a low score stands only once the task's verifier is known to be sound."""
    is_graded: bool = True
    runs_alone: bool = False
    """In a shared sandbox: no other trial runs beside it."""
    keeps_processes: bool = False
    """In its own containers: what the attempt left running is still there when it is graded."""

    @property
    def name(self) -> str:
        """The name of its folder in a shared sandbox."""
        return str(self.position)

    async def store(self, record: TrialRecord) -> TrialRecord:
        return await self.records.store(self.position, record) if self.records else record


@dataclass(frozen=True)
class FinishedTrial:
    record: TrialRecord
    grade: Grade | None = None
    """None if there was no answer to grade, or the domain could not grade it."""
    killed_processes: bool = False
    """Whether the domain's own answer left processes running, which were ended before grading."""
