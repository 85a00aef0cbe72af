"""What a reconciler sees, and what it can ask for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from hyperagents.api.base import Resource
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.generation import Generation
from hyperagents.api.progress import Problem
from hyperagents.api.rounds import Series
from hyperagents.api.run import EvolutionRun, Prepared
from hyperagents.api.spend import Spend
from hyperagents.records.draft import DraftRequest
from hyperagents.records.orders import JobResult, Notices, Order
from hyperagents.records.trial import Trial
from hyperagents.search.inventory import Inventory
from hyperagents.search.policies import policy_of
from hyperagents.search.policy import Policy
from hyperagents.search.quarantine import quarantined

Object = EvolutionRun | Generation | Evaluation
DEADLINE_REACHED = "DeadlineReached"


@dataclass(frozen=True)
class Wait:
    """Why a Pod has not started, in the platform's own words."""

    reason: str
    message: str


@dataclass(frozen=True)
class JobState:
    running_since: datetime | None = None
    waiting: Wait | None = None
    ended: str | None = None
    """How the worker ended, once it has."""
    disrupted: bool = False
    """Whether the cluster ended it, as by preemption, a drain or a lost node."""
    run_generation: int | None = None
    """The run's `metadata.generation` when the Job was made."""


@dataclass(frozen=True)
class GatewayState:
    ready: bool = False
    waiting: Wait | None = None


@dataclass(frozen=True)
class TrialQuery:
    """The first `count` trials of a series, all graded."""

    series: Series
    count: int
    grading: int
    """The grader's version, so that trials that were cached under an earlier grader are loaded again."""


@dataclass(frozen=True)
class Observed:
    """One run and all that belongs to it, at one moment."""

    run: EvolutionRun
    now: datetime
    inventory: Inventory = field(default_factory=Inventory)
    """The platform updates this in place, so it is valid only until the next observation."""
    jobs: Mapping[str, JobState] = field(default_factory=dict)
    gateway: GatewayState = field(default_factory=GatewayState)
    results: Mapping[str, JobResult] = field(default_factory=dict)
    trials: Mapping[TrialQuery, Sequence[Trial]] = field(default_factory=dict)
    drafts: Mapping[str, DraftRequest] = field(default_factory=dict)
    """By the name of its Job, what each running edit is waiting for."""
    spend: Spend = field(default_factory=Spend)
    notices: Notices = field(default_factory=Notices)
    refusal: Problem | None = None
    """What the platform refused to do in the last pass."""
    most_jobs: int | None = None
    """The administrator's limit."""
    edits_lend_places: bool = True
    """Whether a draft's Job may run in the place of the edit that waits for it. Not if it holds rationed GPUs."""
    slowed: Wait | None = None
    """Why the platform is slow to notice changes, if it is."""
    failure: Wait | None = None
    """Why the last pass failed, if it did."""

    @property
    def generations(self) -> Mapping[int, Generation]:
        """For lookups by index. To search, query the inventory, since a pass must not read every agent."""
        return self.inventory.agents

    @property
    def evaluations(self) -> Mapping[str, Evaluation]:
        return self.inventory.evaluations

    @property
    def prepared(self) -> Prepared:
        assert self.run.status.prepared
        return self.run.status.prepared

    @property
    def job_limit(self) -> int | None:
        return min(filter(None, (self.run.spec.max_jobs, self.most_jobs)), default=None)

    @property
    def running_jobs(self) -> set[str]:
        return {name for name, job in self.jobs.items() if not job.ended}

    @cached_property
    def policy(self) -> Policy:
        return policy_of(self.run.spec)

    @cached_property
    def quarantined(self) -> frozenset[int]:
        return quarantined(self.inventory, self.run.spec.steering.quarantine)

    @cached_property
    def is_past_deadline(self) -> bool:
        """False until the seed is scored, since a verdict needs the seed. Also false for a run that ended in time."""
        run, seed, ending = self.run, self.generations.get(0), self.run.status.condition("Complete")
        if not (run.spec.deadline_seconds and run.status.started_at and seed and seed.status.outcome):
            return False
        if run.is_over and ending:
            return ending.reason == DEADLINE_REACHED
        return (self.now - run.status.started_at).total_seconds() >= run.spec.deadline_seconds

    def owns(self, resource: Resource) -> bool:
        return resource.owner_uid == self.run.metadata.uid

    def ancestry(self, index: int) -> list[Generation]:
        """From the seed to this agent."""
        line = [self.generations[index]]
        while (parent := line[-1].spec.parent) is not None:
            line.append(self.generations[parent])
        return line[::-1]

    def lineage(self, index: int) -> list[str]:
        return [agent.status.commit for agent in self.ancestry(index) if agent.status.commit]


@dataclass(frozen=True)
class Create:
    object: Generation | Evaluation


@dataclass(frozen=True)
class WriteStatus:
    before: Object
    after: Object


@dataclass(frozen=True)
class StartJob:
    name: str
    make_order: Callable[[], Order]
    """Called only when the Job really starts, because building an order may read every agent."""


@dataclass(frozen=True)
class DeleteJob:
    name: str


@dataclass(frozen=True)
class SetGateway:
    running: bool


Action = Create | WriteStatus | StartJob | DeleteJob | SetGateway


def status_change(before: Object, status: object) -> list[Action]:
    return [] if status == before.status else [WriteStatus(before, before.but(status=status))]
