"""The unit of work: one agent, on one task, for one purpose, the n-th time. Every score is a query over trials."""

from dataclasses import dataclass
from typing import Any, Literal

from hyperagents.api.base import ApiModel, Score, Split
from hyperagents.api.call import Call
from hyperagents.api.fault import Fault
from hyperagents.api.spend import Spend

Purpose = Literal["search", "verdict", "evaluation"]
Answerer = Literal["task_agent", "ensemble"]
"""The module of an agent that answers."""
OWN_ROUNDS: dict[Answerer, str] = {"task_agent": "search", "ensemble": "ensemble"}
"""The rounds of a run's own trials. An Evaluation that a user applied has a round of its own, named by its uid."""


@dataclass(frozen=True)
class Series:
    """One agent's trials on one split, in one round. A trial is known by its task's position in the split."""

    commit: str
    round: str
    domain: str
    split: Split


class TaskResult(ApiModel):
    """What a domain's `report` gets of each trial."""

    id: str
    score: Score
    valid: bool
    prediction: str
    expected: str | None = None
    feedback: str = ""


class Trial(ApiModel):
    """The small part of a trial's record. A figure that archive format 1 lacked is None."""

    task: str
    purpose: Purpose
    repeat: int = 0
    grading: int | None = None
    """How often the grader had changed when it graded this. None until the answer is graded."""
    score: Score | None = None
    valid: bool | None = None
    prediction: str = ""
    """The answer as text, as the domain shows it."""
    expected: str | None = None
    feedback: str = ""
    metrics: dict[str, float] = {}
    fault: Fault | None = None
    spend: Spend | None = None
    """Of its calls, the grader's too. A trial that reuses another's cost nothing."""
    seconds: float | None = None
    """From the agent's start to its answer."""
    reused_from: str | None = None
    """The commit of an agent with the same files, whose trial this is."""

    def as_result(self) -> TaskResult:
        return TaskResult(
            id=self.task,
            score=self.score or 0,
            valid=bool(self.valid),
            prediction=self.prediction,
            expected=self.expected,
            feedback=self.feedback,
        )


class Trace(ApiModel):
    """The large part of a trial's record, which most queries do not read."""

    has_answer: bool = False
    answer: Any = None
    calls: list[Call] = []
    printed: str = ""
    """The end of what the agent printed."""
    transcript: str | None = None
    """Archive format 1 kept this in place of calls."""


@dataclass(frozen=True)
class TrialRecord:
    trial: Trial
    trace: Trace
