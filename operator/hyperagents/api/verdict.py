"""What a run concludes from its test split."""

from typing import Literal

from hyperagents.api.base import ApiModel
from hyperagents.api.controls import ControlType
from hyperagents.api.rounds import ENSEMBLE, TASK_AGENT, Round

VerdictResult = Literal["Improved", "Regressed", "Inconclusive", "NotTested"]


class TaskCost(ApiModel):
    """What an agent uses for one try of one task, without its grader."""

    tokens: float
    usd: float
    seconds: float


class Comparison(ApiModel):
    result: VerdictResult
    """`Improved` or `Regressed` when the interval excludes 0. `NotTested` without a test split."""
    seed_score: float | None = None
    """The seed's test score."""
    best_score: float | None = None
    """The best agent's test score."""
    difference: float | None = None
    """Best minus seed, paired by task."""
    low: float | None = None
    """The lower end of the difference's 95% interval."""
    high: float | None = None
    """Its upper end."""
    seed_invalid: float | None = None
    """The share of the seed's answers that were invalid. A gain may be mere formatting."""
    best_invalid: float | None = None
    """The same share for the best agent."""
    seed_always_right: float | None = None
    """With repeats, the share of tasks on which the seed scored 1 every time."""
    best_always_right: float | None = None
    """The same share for the best agent."""
    seed_cost: TaskCost | None = None
    """What a task cost the seed."""
    best_cost: TaskCost | None = None
    """What it cost the best agent."""
    tasks: int = 0
    """Test tasks."""
    units: int | None = None
    """Independent ones. Copies count as one, and so do the tasks of a group."""


class DomainVerdict(Comparison):
    name: str
    """The domain."""
    by_ensemble: bool = False
    """Whether the best agent answered with its ensemble."""

    @property
    def round(self) -> Round:
        return ENSEMBLE if self.by_ensemble else TASK_AGENT

    def in_round(self, round: Round) -> "DomainVerdict":
        return self.but(by_ensemble=round.has_members)


class ControlVerdict(ApiModel):
    name: str
    """The control."""
    type: ControlType
    """Its type."""
    result: VerdictResult
    """The best agent against it, on the domains where it applies. `NotTested` if it did not run."""
    score: float | None = None
    """Its test score."""
    difference: float | None = None
    """The best agent's, minus that."""
    low: float | None = None
    """The lower end of the difference's 95% interval."""
    high: float | None = None
    """Its upper end."""
    always_right: float | None = None
    """With repeats, the share of tasks on which it scored 1 every time."""
    cost: TaskCost | None = None
    """What a task cost it."""
    message: str = ""
    """Why it did not run, or not on every domain, and how many samples a `Vote` took."""


class Verdict(Comparison):
    convincing: bool | None = None
    """Whether the best agent beats the seed and every control. False while `outdated`. Release 0.1.0 left it out."""
    outdated: str | None = None
    """Set while another agent than `generation` is the best, as after a quarantine. It says which."""
    objections: list[str] = []
    """Why it is not `convincing`."""
    cautions: list[str] = []
    """What else a sceptic should know."""
    controls: list[ControlVerdict] = []
    """The best agent against each control."""
    repeats: int = 1
    """How often each test task was tried."""
    generation: int
    """The agent that was compared with the seed."""
    children: int
    """Children finished by then."""
    imp_at_k: float | None = None
    """The paper's imp@k, with k = `children`. It is `difference`, and is given only if the meta agent was frozen."""
    test_looks: int
    """One for each agent that a verdict tested, each Evaluation of test that you applied, and showing its tasks."""
    domains: list[DomainVerdict] = []
    """The same comparison for each domain."""
    asked: str | None = None
    """A digest of the settings that it answers. When they change, a new verdict is reached."""
