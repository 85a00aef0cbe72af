"""What a reconciler sees, and what it can ask for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from hyperagents.api.base import Resource
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.generation import Generation
from hyperagents.api.progress import Problem
from hyperagents.api.records import JobResult, Order
from hyperagents.api.run import EvolutionRun, Prepared, Spend

Object = EvolutionRun | Generation | Evaluation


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
    run_generation: int | None = None
    """The run's `metadata.generation` when the Job was made."""


@dataclass(frozen=True)
class GatewayState:
    ready: bool = False
    waiting: Wait | None = None


@dataclass(frozen=True)
class Observed:
    """One run and all that belongs to it, at one moment."""

    run: EvolutionRun
    now: datetime
    generations: Mapping[int, Generation] = field(default_factory=dict)
    evaluations: Mapping[str, Evaluation] = field(default_factory=dict)
    jobs: Mapping[str, JobState] = field(default_factory=dict)
    gateway: GatewayState = field(default_factory=GatewayState)
    results: Mapping[str, JobResult] = field(default_factory=dict)
    spend: Spend = field(default_factory=Spend)
    refusal: Problem | None = None
    """What the platform refused to do in the last pass."""
    most_jobs: int | None = None
    """The administrator's limit."""
    slowed: Wait | None = None
    """Why the platform is slow to notice changes, if it is."""

    @property
    def prepared(self) -> Prepared:
        assert self.run.status.prepared
        return self.run.status.prepared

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
    order: Order


@dataclass(frozen=True)
class DeleteJob:
    name: str


@dataclass(frozen=True)
class SetGateway:
    running: bool


Action = Create | WriteStatus | StartJob | DeleteJob | SetGateway


def status_change(before: Object, status: object) -> list[Action]:
    return [] if status == before.status else [WriteStatus(before, before.but(status=status))]
