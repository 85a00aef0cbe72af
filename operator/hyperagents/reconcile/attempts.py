"""The one retry policy, for every kind of Job in both engines."""

from dataclasses import dataclass
from datetime import timedelta

from hyperagents.api.progress import JobProgress, Problem, Reason, shorten
from hyperagents.api.run import EvolutionRun
from hyperagents.reconcile.state import Observed
from hyperagents.records.orders import JobResult

MOST_FAILURES = 8
LONGEST_OUTAGE_PAUSE = 300
LONGEST_STALL_PAUSE = 60
# Each retry of a failing grader may call its judge, which costs money.
LONGEST_GRADER_PAUSE = 6 * 3600
# Only an edit to the run fixes these. Waiting adds no budget, and a seed or a judge would fail in the same way again.
NOT_RETRIED = (Reason.OUT_OF_BUDGET, Reason.SEED_FAILING, Reason.JUDGE_DISAGREES)
# A Job that has run this long clears its problem. A worker finds a missing key or an open network sooner than that.
LOOKS_FIXED = timedelta(seconds=45)


@dataclass(frozen=True)
class Advance:
    progress: JobProgress
    result: JobResult | None = None
    start: bool = False
    message: str = ""

    @property
    def exhausted(self) -> bool:
        return self.progress.failures >= MOST_FAILURES


def advance(progress: JobProgress, name: str, observed: Observed) -> Advance:
    """Takes one piece of work a step further. `name` is the Job of its current attempt."""
    run, job, result = observed.run, observed.jobs.get(name), observed.results.get(name)
    if result and progress.finished_job != name:
        progress = progress.but(spend=progress.spend + result.spend)
    if result and not result.problem:
        return Advance(JobProgress(attempt=progress.attempt, finished_job=name, spend=progress.spend), result)
    if result and result.problem:
        return _schedule_retry(progress, result.problem, observed)
    if job and job.ended:
        reason = Reason.DISRUPTED if job.disrupted else Reason.INTERRUPTED
        return _schedule_retry(progress, Problem(reason=reason, message=shorten(job.ended)), observed)

    going_well = job and job.running_since and observed.now - job.running_since > LOOKS_FIXED
    if going_well or not current_problem(progress, run):
        progress = progress.but(problem=None, retry_at=None, run_generation=None)
    due = not progress.problem or (progress.retry_at is not None and observed.now >= progress.retry_at)
    start = due and not job and observed.gateway.ready and not run.spec.suspend
    waiting = job.waiting if job else observed.gateway.waiting
    message = waiting.message if waiting else progress.problem.message if progress.problem else ""
    return Advance(progress.but(finished_job=None), start=start, message=message)


def current_problem(progress: JobProgress, run: EvolutionRun) -> Problem | None:
    """The last attempt's problem, unless an edit to the run may have fixed it."""
    problem = progress.problem
    if problem and problem.reason is Reason.OUT_OF_BUDGET:
        return problem if problem.budget == run.spec.budget else None
    return problem if progress.run_generation == run.metadata.generation else None


def _schedule_retry(progress: JobProgress, problem: Problem, observed: Observed) -> Advance:
    longest = LONGEST_OUTAGE_PAUSE if problem.reason.is_transient else LONGEST_STALL_PAUSE
    if problem.reason is Reason.GRADER_FAILED:
        longest = LONGEST_GRADER_PAUSE
    pause = timedelta(seconds=min(longest, 2 * 3 ** min(progress.setbacks, 10)))
    progress = JobProgress(
        attempt=progress.attempt + 1,
        # Only an unexplained death counts towards giving up. Any other cause is known not to be the agent's fault.
        failures=progress.failures + (problem.reason is Reason.INTERRUPTED),
        setbacks=progress.setbacks + 1,
        problem=problem,
        spend=progress.spend,
        retry_at=None if problem.reason in NOT_RETRIED else observed.now + pause,
        run_generation=observed.run.metadata.generation,
    )
    return Advance(progress, message=problem.message)
