"""What keeps an ended search from going on, and what a look at its test split would cost."""

from dataclasses import dataclass

from hyperagents.client.run import Run
from hyperagents.reconcile.state import DEADLINE_REACHED
from hyperagents.verdict.interval import level_at_look


def limit_reached(run: Run) -> str | None:
    """What the user must do before an ended search makes another child."""
    complete = run.status.condition("Complete")
    if run.status.phase != "Succeeded" or not complete:
        return None
    if complete.reason == "BudgetSpent":
        return "raise its budget"
    if complete.reason == DEADLINE_REACHED:
        return "raise its deadline"
    if run.status.finished >= run.objects.children_wanted:
        return f"raise its generations above {run.spec.generations:,}"
    # If the run has been edited since it ended, its patience may already be higher.
    return "raise its patience" if complete.reason == "PatienceEnded" and run.objects.run.is_over else None


@dataclass(frozen=True)
class LookCost:
    """The level of the interval that the next verdict needs to be convincing."""

    look: int
    """The number that the user's look would have among all looks."""
    level_with_it: float
    level_without_it: float


def look_cost(run: Run) -> LookCost | None:
    """None if the test tasks were revealed before, since revealing them again is not another look."""
    if run.spec.steering.looks:
        return None
    look = run.status.looks.count + 1
    return LookCost(look, level_at_look(look + 1), level_at_look(look))
