"""What the engines, workers and gateway leave for each other in the archive."""

import gzip
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from hyperagents.api.base import ApiModel, Score, Split
from hyperagents.api.evaluation import SplitScore
from hyperagents.api.generation import Generation, Outcome
from hyperagents.api.progress import Problem
from hyperagents.api.run import Prepared, Spend
from hyperagents.api.spec import RunSpec, SandboxSpec

SEARCH_ROUND, ENSEMBLE_ROUND = "search", "ensemble"


class AgentSummary(ApiModel):
    """All that a meta agent may know of an agent's standing: nothing here comes from validation or test."""

    index: int
    parent: int | None = None
    outcome: Outcome | None = None
    commit: str | None = None
    train: dict[str, SplitScore] = {}

    @classmethod
    def of(cls, agent: Generation) -> Self:
        spec, status = agent.spec, agent.status
        train = {name: splits["train"] for name, splits in status.domains.items() if "train" in splits}
        return cls(index=spec.index, parent=spec.parent, outcome=status.outcome, commit=status.commit, train=train)


class RankedAgent(ApiModel):
    """What a parent selector may know of an agent: totals, of validation too."""

    index: int
    parent: int | None = None
    outcome: Outcome | None = None
    score: float | None = None
    children: int
    domains: dict[str, dict[Split, SplitScore]]


class Member(ApiModel):
    """An agent whose predictions an ensemble gets."""

    agent: AgentSummary
    lineage: list[str]


class Members(ApiModel):
    """Members from another run, with the digests of the tasks that they answered."""

    members: list[Member]
    digests: dict[str, str]


class PrepareOrder(ApiModel):
    """Names the agents of other runs, each by its lineage. The engine has copied their commits in."""

    type: Literal["prepare"] = "prepare"
    graders: dict[str, list[str]] = {}
    """By domain."""
    origin: list[str] = []
    """For `agent.fromRun`."""


class SelectOrder(ApiModel):
    type: Literal["select"] = "select"
    index: int
    agents: list[RankedAgent]
    selectors: list[tuple[int, list[str]]]
    """Agents and their lineages, in the order to ask them."""


class EditOrder(ApiModel):
    type: Literal["edit"] = "edit"
    index: int
    parent: int
    lineage: list[str]
    """Commits from the seed to the parent."""
    iterations_left: int
    agents: list[AgentSummary]
    shown: dict[int, str | None]
    """The agents whose full records the meta agent gets, with the Job that made each."""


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
    twin: str | None = None
    """The commit of an earlier agent with the same files, whose results are reused."""
    ensemble: bool = False
    members: list[Member] = []
    """The ensemble's, unless they come from another run."""


Work = Annotated[PrepareOrder | SelectOrder | EditOrder | EvaluateOrder, Field(discriminator="type")]


class Order(ApiModel):
    spec: RunSpec
    prepared: Prepared | None = None
    work: Work

    def pack(self) -> bytes:
        """Compressed, since an edit's order lists every agent."""
        return gzip.compress(self.encode(), compresslevel=3)

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        return cls.model_validate_json(gzip.decompress(packed))

    def sandbox(self, defaults: SandboxSpec) -> SandboxSpec:
        shared = defaults.under(self.spec.sandbox)
        return shared.under(self.spec.domain(self.work.domain).sandbox) if self.work.type == "evaluate" else shared


class Choice(ApiModel):
    parent: int | None = None
    """None if every selector failed."""
    selector: int | None = None
    failures: dict[int, str] = {}


class EditResult(ApiModel):
    commit: str | None = None
    tree: str | None = None
    outcome: Literal["NoChange", "Broken"] | None = None
    message: str = ""
    changed_meta_agent: bool = False


class ShardResult(ApiModel):
    scores: dict[Split, list[Score]]
    invalid: dict[Split, int]


class JobResult(ApiModel):
    """Exactly one field is set, besides `spend`."""

    spend: Spend = Spend()
    problem: Problem | None = None
    prepared: Prepared | None = None
    choice: Choice | None = None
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
