"""A run's unfinished Jobs, whichever object asks for them."""

from dataclasses import dataclass
from typing import Literal

from hyperagents.api.evaluation import Evaluation
from hyperagents.api.generation import Generation
from hyperagents.api.progress import JobProgress, Problem, Reason
from hyperagents.reconcile import names
from hyperagents.reconcile.attempts import current_problem
from hyperagents.reconcile.racing import leaders, stage_jobs
from hyperagents.reconcile.state import Observed

Purpose = Literal["prepare", "search", "verdict", "user"]


@dataclass(frozen=True)
class Work:
    job: str
    purpose: Purpose
    generation: int | None
    failures: int
    problem: Problem | None

    @property
    def out_of_budget(self) -> bool:
        return self.problem is not None and self.problem.reason is Reason.OUT_OF_BUDGET

    @property
    def indispensable(self) -> bool:
        return is_indispensable(self.purpose, self.generation)


def is_indispensable(purpose: Purpose, generation: int | None) -> bool:
    """The run cannot do without such work, so it is never given up as Unscored."""
    return purpose in ("prepare", "verdict") or (purpose == "search" and generation == 0)


def purpose_of(evaluation: Evaluation, observed: Observed) -> Purpose:
    if not observed.owns(evaluation):
        return "user"
    return "verdict" if "test" in evaluation.spec.splits else "search"


def is_being_scored(generation: Generation, observed: Observed) -> bool:
    """Whether its next stage has been begun. Under Clade that can happen to an agent that is already Scored."""
    index, status = generation.spec.index, generation.status
    wanted = (
        names.evaluation_name(observed.run, index, d.name, names.stage(status.stages))
        for d in observed.prepared.searched
    )
    return status.outcome in (None, "Scored") and any(name in observed.evaluations for name in wanted)


def in_flight(observed: Observed) -> list[Generation]:
    is_clade = observed.run.spec.search.parent_selection.type == "Clade"
    agents = observed.generations.values()
    return [each for each in agents if not each.status.outcome or (is_clade and is_being_scored(each, observed))]


def open_work(observed: Observed) -> list[Work]:
    run = observed.run

    def work(job: str, purpose: Purpose, generation: int | None, progress: JobProgress) -> Work:
        return Work(job, purpose, generation, progress.failures, current_problem(progress, run))

    if run.status.phase == "Failed":
        return []
    if not run.status.prepared:
        return [work(names.prepare_job(run, run.status.prepare.attempt), "prepare", None, run.status.prepare)]
    edits = [
        work(names.edit_job(child, child.status.edit.attempt), "search", index, child.status.edit)
        for index, child in observed.generations.items()
        if index and not child.status.outcome and not child.status.commit
    ]
    if (choice := run.status.selection).child and choice.child not in observed.generations:
        edits.append(work(names.select_job(run, choice.child, choice.job.attempt), "search", choice.child, choice.job))
    return edits + [
        work(names.shard_job(each, shard, progress.attempt), purpose_of(each, observed), each.spec.generation, progress)
        for each in observed.evaluations.values()
        if not each.status.is_over
        for shard, progress in enumerate(each.status.shards)
        if not progress.finished_job
    ]


def needed_results(observed: Observed) -> set[str]:
    """The Jobs whose results the reconcilers will look for. A running Job has none yet."""
    idle = {w.job for w in open_work(observed) if w.job not in observed.jobs or observed.jobs[w.job].ended}
    if observed.run.spec.search.racing and observed.run.status.prepared and (racers := in_flight(observed)):
        for agent in racers + leaders(observed):
            idle.update(job for d in observed.prepared.searched for job in stage_jobs(agent.spec.index, d, observed))
    return idle | {
        progress.finished_job
        for evaluation in observed.evaluations.values()
        if not evaluation.status.is_over or purpose_of(evaluation, observed) == "verdict"
        for progress in evaluation.status.shards
        if progress.finished_job
    }
