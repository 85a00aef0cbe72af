"""What the engines, workers and gateway leave for each other in the archive."""

from typing import Annotated, Any, Literal

from pydantic import Field

from hyperagents.api.base import ApiModel, Score, Split
from hyperagents.api.evaluation import SplitScore
from hyperagents.api.generation import Outcome
from hyperagents.api.progress import Problem
from hyperagents.api.run import Prepared, Spend
from hyperagents.api.spec import RunSpec

SEARCH_ROUND = "search"


class AgentSummary(ApiModel):
    """All that a meta agent may know of an agent's standing: nothing here comes from validation or test."""

    index: int
    parent: int | None = None
    outcome: Outcome | None = None
    commit: str | None = None
    train: dict[str, SplitScore] = {}


class ShownAgent(ApiModel):
    """An agent whose full record a meta agent gets."""

    index: int
    edit_job: str | None = None


class PrepareOrder(ApiModel):
    type: Literal["prepare"] = "prepare"
    graders: dict[str, list[str]] = {}
    """By domain. The engine copies their commits in, since a gateway reaches no archive but its own."""


class EditOrder(ApiModel):
    type: Literal["edit"] = "edit"
    index: int
    parent: int
    lineage: list[str]
    """Commits from the seed to the parent."""
    iterations_left: int
    agents: list[AgentSummary]
    shown: list[ShownAgent]


class EvaluateOrder(ApiModel):
    type: Literal["evaluate"] = "evaluate"
    lineage: list[str]
    """Commits from the seed to the agent."""
    domain: str
    positions: dict[Split, tuple[int, int]]
    """The first task, and one past the last."""
    round: str
    """Stored answers of the same round are reused."""
    after_search: bool
    """Whether it may spend the share of the budget that the search leaves."""


Work = Annotated[PrepareOrder | EditOrder | EvaluateOrder, Field(discriminator="type")]


class Order(ApiModel):
    spec: RunSpec
    prepared: Prepared | None = None
    work: Work


class EditResult(ApiModel):
    commit: str | None = None
    outcome: Literal["NoChange", "Broken"] | None = None
    message: str = ""
    changed_meta_agent: bool = False


class ShardResult(ApiModel):
    scores: dict[Split, list[Score]]
    invalid: dict[Split, int]


class JobResult(ApiModel):
    """Exactly one field is set."""

    problem: Problem | None = None
    prepared: Prepared | None = None
    edit: EditResult | None = None
    shard: ShardResult | None = None


class Answer(ApiModel):
    """What came of one attempt at a task, before grading."""

    value: Any = None
    failure: str | None = None


class TaskResult(ApiModel):
    id: str
    score: Score
    valid: bool
    prediction: str
    expected: str | None = None
    feedback: str = ""


class LedgerRecord(ApiModel):
    by_role: dict[str, Spend] = {}
    """Settled calls, by the model's role."""
    lost: Spend = Spend()
    """Leases that were open when a gateway died. They may have been spent, so they count."""
    lease: Spend = Spend()
    """What the gateway may spend before it writes again."""

    @property
    def spent(self) -> Spend:
        return sum(self.by_role.values(), self.lost)
