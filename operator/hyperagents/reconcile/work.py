"""A run's unfinished Jobs, whichever object asks for them."""

from dataclasses import dataclass

from hyperagents.api.generation import Generation
from hyperagents.api.progress import JobProgress, Problem, Reason
from hyperagents.api.rounds import Purpose
from hyperagents.reconcile import names
from hyperagents.reconcile.attempts import current_problem
from hyperagents.reconcile.revisions import is_preparing
from hyperagents.reconcile.state import Observed
from hyperagents.reconcile.unfinished import agents_without_outcome, open_evaluations


@dataclass(frozen=True)
class OpenJob:
    name: str
    purpose: Purpose | None
    """None for the prepare Job."""
    generation: int | None
    progress: JobProgress
    problem: Problem | None
    evaluation: str | None = None

    @property
    def out_of_budget(self) -> bool:
        return self.problem is not None and self.problem.reason is Reason.OUT_OF_BUDGET


def is_indispensable(purpose: Purpose | None, generation: int | None) -> bool:
    """The run cannot do without such work, so it is never given up as Unscored."""
    return purpose in (None, "verdict") or (purpose == "search" and generation == 0)


def open_jobs(observed: Observed) -> list[OpenJob]:
    return [job for job in _unfinished_jobs(observed) if not (job.purpose == "search" and observed.is_past_deadline)]


def _unfinished_jobs(observed: Observed) -> list[OpenJob]:
    run = observed.run

    def job(
        name: str, purpose: Purpose | None, generation: int | None, progress: JobProgress, evaluation: str | None = None
    ) -> OpenJob:
        return OpenJob(name, purpose, generation, progress, current_problem(progress, run), evaluation)

    jobs = []
    if is_preparing(run):
        jobs.append(job(names.prepare_job(run, run.status.prepare.attempt), None, None, run.status.prepare))
    if not run.status.prepared or run.status.phase == "Failed":
        return jobs
    jobs += [
        job(names.edit_job(child, child.status.edit.attempt), "search", child.spec.index, child.status.edit)
        for child in agents_without_outcome(observed)
        if child.spec.index and not child.status.commit and not _is_taking_aim(child, observed)
    ]
    if (choice := run.status.selection).child and choice.child not in observed.generations:
        jobs.append(job(names.select_job(run, choice.child, choice.job.attempt), "search", choice.child, choice.job))
    return jobs + [
        job(names.shard_job(each, shard, progress.attempt), each.purpose, each.spec.on_behalf_of, progress, each.name)
        for each in open_evaluations(observed)
        for shard, progress in enumerate(each.status.shards)
        if not progress.finished_job
    ]


def _is_taking_aim(child: Generation, observed: Observed) -> bool:
    screen = child.status.screen
    return bool(observed.run.spec.search.screening) and not child.spec.added and (not screen or screen.parent is None)


def needed_results(observed: Observed) -> set[str]:
    """The Jobs whose results the reconcilers will look for. A running Job has none yet."""
    idle = {j.name for j in open_jobs(observed) if j.name not in observed.jobs or observed.jobs[j.name].ended}
    return idle | {
        progress.finished_job
        for evaluation in open_evaluations(observed)
        for progress in evaluation.status.shards
        if progress.finished_job
    }
