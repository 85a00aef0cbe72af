"""What a run concludes from its test split."""

from typing import Literal

from hyperagents.api.base import ApiModel
from hyperagents.api.controls import ControlType
from hyperagents.api.judges import JudgeCheck
from hyperagents.api.rounds import ENSEMBLE, TASK_AGENT, Round

VerdictResult = Literal["Improved", "Regressed", "Inconclusive", "NotTested"]


class TaskCost(ApiModel):
    """What an agent uses for one trial, not counting the grader."""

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
    """The upper end of the difference's 95% interval."""
    seed_invalid: float | None = None
    """The share of the seed's answers that were invalid. If this is high, a gain may come from formatting alone."""
    best_invalid: float | None = None
    """The share of the best agent's answers that were invalid."""
    seed_always_right: float | None = None
    """With repeats, the share of tasks on which the seed scored 1 every time."""
    best_always_right: float | None = None
    """With repeats, the share of tasks on which the best agent scored 1 every time."""
    seed_pass_k: list[float] | None = None
    """With repeats, the seed's pass^k for each k from 1 to `repeats`: the chance that k tries of a task all score 1."""
    best_pass_k: list[float] | None = None
    """With repeats, the best agent's pass^k for each k from 1 to `repeats`."""
    seed_cost: TaskCost | None = None
    """What a task cost the seed."""
    best_cost: TaskCost | None = None
    """What a task cost the best agent."""
    tasks: int = 0
    """The number of test tasks."""
    units: int | None = None
    """The number of independent test tasks. Copies of a task count as one, and so do the tasks of a group."""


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
    """The control's name."""
    type: ControlType
    """The control's type."""
    result: VerdictResult
    """How the best agent compares with the control, on the domains where the control applies.

    `NotTested` if the control did not run.
    """
    score: float | None = None
    """The control's test score."""
    difference: float | None = None
    """The best agent's test score minus the control's."""
    low: float | None = None
    """The lower end of the difference's 95% interval."""
    high: float | None = None
    """The upper end of the difference's 95% interval."""
    always_right: float | None = None
    """With repeats, the share of tasks on which the control scored 1 every time."""
    cost: TaskCost | None = None
    """What a task cost the control."""
    message: str = ""
    """Why the control did not run, or skipped some domains. For `Vote`, also how many samples it took."""


class Verdict(Comparison):
    convincing: bool | None = None
    """Whether the best agent beats the seed and every control.

    False while `outdated` is set. Unset in runs of release 0.1.0.
    """
    outdated: str | None = None
    """Set while the best agent is no longer `generation`, for example after a quarantine.

    The text names the current best agent.
    """
    objections: list[str] = []
    """Why the verdict is not `convincing`."""
    cautions: list[str] = []
    """Other reasons to read the result with care."""
    controls: list[ControlVerdict] = []
    """The best agent against each control."""
    judges: list[JudgeCheck] | None = None
    """The models that graded, and how well each agrees with people. Unset if no domain names a judge."""
    repeats: int = 1
    """How many times each test task was tried."""
    generation: int
    """The agent that was compared with the seed."""
    children: int
    """The number of children that had finished when the verdict was reached."""
    imp_at_k: float | None = None
    """The paper's imp@k, with k = `children`. It equals `difference`, and is set only if the meta agent was frozen."""
    test_looks: int
    """How many times the test split has been looked at: once for each agent that a verdict tested, once for each test
    Evaluation that you applied, and once if test tasks were shown.
    """
    domains: list[DomainVerdict] = []
    """The same comparison for each domain."""
    asked: str | None = None
    """A digest of the settings that this verdict was reached under.

    When the settings change, the run reaches a new verdict.
    """

    @property
    def about_judges(self) -> list[str]:
        """What is known of the judges that passed their check. The cautions tell of the others."""
        return [check.message for check in self.judges or () if check.result == "Agrees"]
