"""A run's unfinished work: its agents, Evaluations and Jobs."""

from collections.abc import Sequence
from dataclasses import dataclass

from hyperagents.api.evaluation import Evaluation
from hyperagents.api.generation import Generation
from hyperagents.api.progress import JobProgress, Problem, Reason
from hyperagents.api.rounds import Purpose
from hyperagents.api.run import EvolutionRun, PreparedDomain
from hyperagents.reconcile import names
from hyperagents.reconcile.attempts import current_problem
from hyperagents.reconcile.state import Observed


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


def is_preparing(run: EvolutionRun) -> bool:
    """The prepare Job's name depends on the spec, so a change to a source or an image starts it again."""
    status = run.status
    return not status.prepared or status.prepare.finished_job != names.prepare_job(run, status.prepare.attempt)


def open_evaluations(observed: Observed) -> Sequence[Evaluation]:
    return observed.inventory.evaluations_where(_is_open)


def in_flight(observed: Observed) -> list[Generation]:
    inventory, run, domains = observed.inventory, observed.run, observed.prepared.searched
    if observed.policy.scores_further:
        return list(
            inventory.agents_where(_is_not_done_or_scored_further, run.name, domains, related=_next_stage_names)
        )
    return list(inventory.agents_where(_is_not_done))


def is_being_scored(agent: Generation, observed: Observed) -> bool:
    """Whether the agent's next stage has started. Some policies start one for an agent that is already Scored."""
    wanted = _next_stage_names(agent, observed.run.name, observed.prepared.searched)
    return any(name in observed.evaluations for name in wanted)


def _next_stage_names(agent: Generation, run_name: str, domains: Sequence[PreparedDomain]) -> list[str]:
    """The names of the Evaluations of the agent's next stage. Empty if the agent cannot go on."""
    if agent.status.outcome not in (None, "Scored"):
        return []
    step = names.stage(agent.status.stages)
    return [names.evaluation_name(run_name, agent.spec.index, domain.name, step) for domain in domains]


def _is_open(evaluation: Evaluation) -> bool:
    return not evaluation.status.is_over


def _has_no_outcome(agent: Generation) -> bool:
    return not agent.status.outcome


def _is_not_done(agent: Generation) -> bool:
    return agent.status.phase != "Done"


def _is_not_done_or_scored_further(agent: Generation, next_stage: list[Evaluation], *_: object) -> bool:
    return _is_not_done(agent) or bool(next_stage)


def is_indispensable(purpose: Purpose | None, generation: int | None) -> bool:
    """Whether the run cannot finish without this work. Such work is retried forever, and never ends as Unscored."""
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
        for child in observed.inventory.agents_where(_has_no_outcome)
        if _is_due_for_edit(child, observed)
    ]
    jobs += [
        job(names.edit_job(each, edit.attempt), each.purpose, each.spec.generation, edit, each.name)
        for each in open_evaluations(observed)
        if (edit := each.status.edit) and not each.status.child
    ]
    if (choice := run.status.selection).child and choice.child not in observed.generations:
        jobs.append(job(names.select_job(run, choice.child, choice.job.attempt), "search", choice.child, choice.job))
    return jobs + [
        job(names.shard_job(each, shard, progress.attempt), each.purpose, each.spec.on_behalf_of, progress, each.name)
        for each in open_evaluations(observed)
        for shard, progress in enumerate(each.status.shards)
        if not progress.finished_job
    ]


def _is_due_for_edit(agent: Generation, observed: Observed) -> bool:
    if not agent.is_child or agent.status.commit:
        return False
    return observed.policy.first_check(agent, observed.prepared.searched) is None


def edits_that_may_try_drafts(observed: Observed) -> list[str]:
    """The names of their Jobs."""
    if not observed.run.spec.search.draft_trials:
        return []
    children = observed.inventory.agents_where(_has_no_outcome)
    edits = [names.edit_job(child, child.status.edit.attempt) for child in children if not child.status.commit]
    edits += [names.edit_job(each, edit.attempt) for each in open_evaluations(observed) if (edit := each.status.edit)]
    return [name for name in edits if name in observed.jobs and not observed.jobs[name].ended]


def needed_results(observed: Observed) -> set[str]:
    """The Jobs whose results the reconcilers will look for. A running Job has none yet."""
    idle = {j.name for j in open_jobs(observed) if j.name not in observed.jobs or observed.jobs[j.name].ended}
    return idle | {
        progress.finished_job
        for evaluation in open_evaluations(observed)
        for progress in evaluation.status.shards
        if progress.finished_job
    }
