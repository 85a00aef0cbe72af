"""How a Job's attempts are tracked, and the closed list of what can go wrong with one."""

from datetime import datetime
from enum import StrEnum

from hyperagents.api.base import ApiModel
from hyperagents.api.spec import Budget
from hyperagents.api.spend import Spend

MESSAGE_LIMIT = 1000


class Reason(StrEnum):
    # Bad input: the user must fix the manifest or the data.
    INVALID_SPEC = "InvalidSpec"
    INVALID_DATA = "InvalidData"
    SOURCE_UNREADABLE = "SourceUnreadable"
    SEED_BROKEN = "SeedBroken"
    ARCHIVE_DAMAGED = "ArchiveDamaged"
    # A person must act. The run retries until they have.
    KEY_MISSING = "KeyMissing"
    MODEL_REFUSED = "ModelRefused"
    SERVICE_REFUSED = "ServiceRefused"
    PRICE_UNKNOWN = "PriceUnknown"
    POLICY_NOT_ENFORCED = "PolicyNotEnforced"
    SANDBOX_UNFIT = "SandboxUnfit"
    OUT_OF_BUDGET = "OutOfBudget"
    REFUSED = "Refused"
    SEED_FAILING = "SeedFailing"
    GRADER_FAILED = "GraderFailed"
    JUDGE_DISAGREES = "JudgeDisagrees"
    # Nobody's fault, and probably temporary.
    PROVIDER_UNAVAILABLE = "ProviderUnavailable"
    STORAGE_UNAVAILABLE = "StorageUnavailable"
    EARLIER_RUN_UNFINISHED = "EarlierRunUnfinished"
    DISRUPTED = "Disrupted"
    """The cluster removed the Pod."""
    INTERRUPTED = "Interrupted"
    """The worker ended for another reason, which may be something that the agent did."""

    @property
    def is_bad_input(self) -> bool:
        return self in (
            Reason.INVALID_SPEC,
            Reason.INVALID_DATA,
            Reason.SOURCE_UNREADABLE,
            Reason.SEED_BROKEN,
            Reason.ARCHIVE_DAMAGED,
        )

    @property
    def is_transient(self) -> bool:
        return self in (
            Reason.PROVIDER_UNAVAILABLE,
            Reason.STORAGE_UNAVAILABLE,
            Reason.EARLIER_RUN_UNFINISHED,
            Reason.DISRUPTED,
            Reason.INTERRUPTED,
        )


class Problem(ApiModel):
    """Why an attempt ended without a result. A problem is never the agent's fault, so it never lowers a score."""

    reason: Reason
    message: str
    budget: Budget | None = None
    """With `OutOfBudget`, the budget that was too small."""


class Blocked(Exception):
    def __init__(self, reason: Reason, message: str, budget: Budget | None = None) -> None:
        super().__init__(message)
        self.problem = Problem(reason=reason, message=shorten(message), budget=budget)

    @staticmethod
    def by(problem: Problem) -> "Blocked":
        return Blocked(problem.reason, problem.message, problem.budget)


class JobProgress(ApiModel):
    """The operator's own bookkeeping for one piece of work."""

    attempt: int = 0
    failures: int = 0
    """Attempts that ended as `Interrupted`."""
    setbacks: int = 0
    """Consecutive attempts that ended with a problem. This sets the pause before the next attempt."""
    problem: Problem | None = None
    retry_at: datetime | None = None
    run_generation: int | None = None
    """The run's `metadata.generation` when the problem was seen. An edit to the run ends the pause."""
    finished_job: str | None = None
    """The Job whose result counts."""
    spend: Spend = Spend()
    """What the work's trials or edit cost."""


def shorten(text: str, limit: int = MESSAGE_LIMIT) -> str:
    """Cuts out the middle, since a traceback's last line matters most. The result is always valid UTF-8."""
    if len(text) > limit:
        text = f"{text[: limit // 2]} [...] {text[-(limit // 2) :]}"
    return text.encode(errors="replace").decode()
