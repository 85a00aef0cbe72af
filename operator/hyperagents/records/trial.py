"""The unit of work: one agent, on one task, for one purpose, the n-th time. Every score is a query over trials."""

from dataclasses import dataclass
from typing import Any

from hyperagents.api.base import ApiModel, Score
from hyperagents.api.container import Connection
from hyperagents.api.rounds import Purpose
from hyperagents.api.spend import Spend
from hyperagents.records.call import Call
from hyperagents.records.fault import Fault
from hyperagents.records.trajectory import Trajectory


class TaskResult(ApiModel):
    """What a domain's `report` gets of each trial."""

    id: str
    score: Score
    valid: bool
    prediction: str
    expected: str | None = None
    feedback: str = ""


class Context(ApiModel):
    """What a comparison needs to know of a task besides its score. Trials of the search have none."""

    links: list[str] = []
    """Two tasks that share a link are copies of each other, or belong to one group."""
    is_familiar: bool = False
    """Whether the task shares a link with a train or validation task."""
    controls: dict[str, Score] = {}
    """The scores of the free controls on the task."""
    written: int | None = None
    """If a model grades the task, how many characters the agent wrote."""
    pleads: bool | None = None
    """Set if some of those may speak to the grader."""


class Keys(ApiModel):
    """Digests of what decided a trial, by which a successor knows whether to reuse it."""

    setup: str
    """Of the agent, how it is started, its models and its limits."""
    row: str
    """Of all in the task that can change the attempt."""
    label: str
    """Of the task's hidden part."""
    consulted: list[str] | None = None
    """The models that the domain asked during the attempt."""
    extras: str | None = None
    """Of those models, and of the limits in force if one stopped the agent."""
    grade: str | None = None
    """Of all that can change the grade, if grading took a model or a sandbox."""


class Inherited(ApiModel):
    run: str
    """The earlier run that paid for the trial."""
    saved: Spend = Spend()
    """What the reused calls had cost."""
    place: str | None = None
    """Where under `reusable/` it was found."""


class Trial(ApiModel):
    """The small part of a trial's record. A figure that archive format 1 lacked is None."""

    task: str
    purpose: Purpose
    repeat: int = 0
    grading: int | None = None
    """How many times the grader had changed when this trial was graded. None until the answer is graded."""
    score: Score | None = None
    valid: bool | None = None
    prediction: str = ""
    """The answer as text, as the domain shows it."""
    expected: str | None = None
    feedback: str = ""
    caution: str | None = None
    """Why the score may mislead, in the domain's words."""
    metrics: dict[str, float] = {}
    fault: Fault | None = None
    spend: Spend | None = None
    """What the trial's calls cost, with the grader's and the user's. A trial that reuses another costs nothing."""
    usage: Spend | None = None
    """What the agent itself used for its answer."""
    seconds: float | None = None
    """From the agent's start to its answer, less the time in a conversation's tools and user."""
    reused_from: str | None = None
    """If the trial was reused, the commit of the agent that ran it. That agent has the same files."""
    context: Context | None = None
    pasted: bool | None = None
    """Set for a train task of the search whose text is in the agent's files and not in the seed's."""
    keys: Keys | None = None
    """Unset for a trial that no successor may reuse."""
    inherited: Inherited | None = None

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
    stopped_by: Fault | None = None
    """Set if the agent did not finish. The answer is then whatever the agent left in its container."""
    calls: list[Call] = []
    trajectory: Trajectory | None = None
    """For a task with tools or a user, the conversation as the worker saw it."""
    printed: str = ""
    """The end of what the agent printed."""
    connections: list[Connection] = []
    """For a task in containers, the connections that the containers asked the proxy to make."""
    transcript: str | None = None
    """Archive format 1 kept this in place of calls."""


@dataclass(frozen=True)
class TrialRecord:
    trial: Trial
    trace: Trace
