"""One pass over a run: all three kinds' reconcilers on the same observation."""

from hyperagents.reconcile.drafts import jobs_by_waiting_edit, reconcile_drafts
from hyperagents.reconcile.evaluation import reconcile_evaluation
from hyperagents.reconcile.generation import correct_scores, reconcile_generation
from hyperagents.reconcile.queries import population_of
from hyperagents.reconcile.revisions import is_outdated, outdated_agents, reopen_evaluations, start_over
from hyperagents.reconcile.run import reconcile_run, reconcile_without_search
from hyperagents.reconcile.state import Action, Observed, StartJob
from hyperagents.reconcile.work import is_preparing, open_evaluations


def plan(observed: Observed) -> list[Action]:
    if is_preparing(observed.run):  # only drafts start, since the seed or a grader may be about to change
        waiting = () if observed.run.status.prepared else observed.evaluations.values()
        told = [action for each in waiting for action in reconcile_evaluation(each, observed)]
        return _within_cap(reconcile_drafts(observed) + told + reconcile_run(observed, None), observed)
    if outdated := outdated_agents(observed):
        return [action for agent in outdated for action in start_over(agent, observed)]
    if corrections := correct_scores(observed):
        return corrections
    actions, population = reconcile_drafts(observed) + reopen_evaluations(observed), population_of(observed)
    is_late = observed.is_past_deadline  # the search is then paused, and resumes if the deadline is raised
    for evaluation in open_evaluations(observed):
        if evaluation.purpose == "draft" or (is_late and evaluation.purpose == "search"):
            continue
        if not is_outdated(evaluation, observed):
            actions += reconcile_evaluation(evaluation, observed)
    for generation in () if is_late else population.in_flight:
        actions += reconcile_generation(generation, population, observed)
    return _within_cap(actions + reconcile_run(observed, population), observed)


def plan_evaluations(observed: Observed) -> list[Action]:
    """A pass for a run that only prepares and carries out the Evaluations that it is given."""
    if is_preparing(observed.run):
        return plan(observed)
    actions = [action for each in open_evaluations(observed) for action in reconcile_evaluation(each, observed)]
    return _within_cap(actions + reconcile_without_search(observed), observed)


def _within_cap(actions: list[Action], observed: Observed) -> list[Action]:
    """Drops the Jobs that exceed the limit. Scoring comes first in the list, so it has priority over new edits."""
    if not (cap := observed.job_limit):
        return actions
    running = observed.running_jobs
    wanted = [action.name for action in actions if isinstance(action, StartJob)]
    # An edit is idle while it waits for a draft, so one of the draft's Jobs runs in its place.
    for jobs in jobs_by_waiting_edit(observed).values() if observed.edits_lend_places else ():
        if under_way := running.intersection(jobs):
            running.remove(min(under_way))
        elif first := next((name for name in wanted if name in jobs), None):
            wanted.remove(first)
    later = wanted[max(0, cap - len(running)) :]
    return [action for action in actions if not (isinstance(action, StartJob) and action.name in later)]
