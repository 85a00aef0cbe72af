"""One pass over a run: all three kinds' reconcilers on the same observation."""

from hyperagents.reconcile.evaluation import reconcile_evaluation
from hyperagents.reconcile.generation import reconcile_generation
from hyperagents.reconcile.run import reconcile_run
from hyperagents.reconcile.state import Action, Observed, StartJob
from hyperagents.reconcile.work import in_flight


def plan(observed: Observed) -> list[Action]:
    actions: list[Action] = []
    for evaluation in observed.evaluations.values():
        if not evaluation.status.is_over:
            actions += reconcile_evaluation(evaluation, observed)
    if observed.run.status.prepared:
        for generation in in_flight(observed):
            actions += reconcile_generation(generation, observed)
    return _within_cap(actions + reconcile_run(observed), observed)


def _within_cap(actions: list[Action], observed: Observed) -> list[Action]:
    """Scoring comes first in the list, so children are finished before more are edited."""
    if not (cap := min(filter(None, (observed.run.spec.max_jobs, observed.most_jobs)), default=None)):
        return actions
    free = max(0, cap - sum(not job.ended for job in observed.jobs.values()))
    later = [action.name for action in actions if isinstance(action, StartJob)][free:]
    return [action for action in actions if not (isinstance(action, StartJob) and action.name in later)]
