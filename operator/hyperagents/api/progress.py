"""How a Job's attempts are tracked, and the closed list of what can go wrong with one."""

from datetime import datetime
from enum import StrEnum

from hyperagents.api.base import ApiModel
from hyperagents.api.spec import Budget
from hyperagents.api.spend import Spend

MESSAGE_LIMIT = 1000


class Reason(StrEnum):
    # Bad input: the user mends the manifest or the data.
    INVALID_SPEC = "InvalidSpec"
    INVALID_DATA = "InvalidData"
    SOURCE_UNREADABLE = "SourceUnreadable"
    SEED_BROKEN = "SeedBroken"
    ARCHIVE_DAMAGED = "ArchiveDamaged"
    # The run waits for a person, and tries again until they have acted.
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
    # Nobody's fault, and likely to pass.
    PROVIDER_UNAVAILABLE = "ProviderUnavailable"
    STORAGE_UNAVAILABLE = "StorageUnavailable"
    DISRUPTED = "Disrupted"
    """The cluster took the Pod away."""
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
        return self in (Reason.PROVIDER_UNAVAILABLE, Reason.STORAGE_UNAVAILABLE, Reason.DISRUPTED, Reason.INTERRUPTED)


class Problem(ApiModel):
    """Why an attempt ended without a result. It is never the agent's doing, so it never costs the agent score."""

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
    """Attempts in a row that ended with a problem; it sets the pause before the next."""
    problem: Problem | None = None
    retry_at: datetime | None = None
    run_generation: int | None = None
    """The run's `metadata.generation` when the problem was seen. An edit to the run ends the pause."""
    finished_job: str | None = None
    """The Job whose result counts."""
    spend: Spend = Spend()
    """What its trials or its edit cost."""


def shorten(text: str, limit: int = MESSAGE_LIMIT) -> str:
    """Keeps both ends, since a traceback's point is its last line. The result is always valid UTF-8."""
    if len(text) > limit:
        text = f"{text[: limit // 2]} [...] {text[-(limit // 2) :]}"
    return text.encode(errors="replace").decode()
