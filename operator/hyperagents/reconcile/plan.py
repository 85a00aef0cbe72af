"""One pass over a run: all three kinds' reconcilers on the same observation."""

from hyperagents.reconcile.evaluation import reconcile_evaluation
from hyperagents.reconcile.generation import reconcile_generation
from hyperagents.reconcile.run import reconcile_run
from hyperagents.reconcile.state import Action, Observed
from hyperagents.reconcile.work import in_flight


def plan(observed: Observed) -> list[Action]:
    actions: list[Action] = []
    for evaluation in observed.evaluations.values():
        if not evaluation.status.is_over:
            actions += reconcile_evaluation(evaluation, observed)
    if observed.run.status.prepared:
        for generation in in_flight(observed):
            actions += reconcile_generation(generation, observed)
    return actions + reconcile_run(observed)
