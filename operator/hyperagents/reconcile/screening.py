"""Screening: the parent meets a few train tasks before the edit, and the child meets the same ones after it."""

from dataclasses import dataclass
from statistics import fmean

from hyperagents.api.evaluation import Window
from hyperagents.api.generation import Generation, Screen
from hyperagents.api.spend import Spend
from hyperagents.reconcile import names
from hyperagents.reconcile.gathering import EvaluationFailed, Finished, Pending, gather
from hyperagents.reconcile.state import Observed
from hyperagents.search.screening import aimed_at
from hyperagents.search.stages import planned_tasks


@dataclass(frozen=True)
class Measured:
    screen: Screen
    spend: Spend


def is_screened(child: Generation, observed: Observed) -> bool:
    """The seed and a person's own edit aim at no task."""
    return bool(observed.run.spec.search.screening and child.spec.index and not child.spec.added)


def aim(index: int, screen: Screen, observed: Observed) -> dict[str, range]:
    screening = observed.run.spec.search.screening
    assert screening
    return {
        domain.name: aimed_at(index, screening.tasks, screen.doublings, planned_tasks(domain, "train"))
        for domain in observed.prepared.searched
    }


def measure_parent(child: Generation, observed: Observed) -> Pending | EvaluationFailed | Measured:
    screen, index, parent = child.status.screen or Screen(), child.spec.index, child.spec.parent or 0
    found = _met(parent, index, screen, f"aim{screen.doublings + 1}", "finding tasks to aim at", observed)
    if isinstance(found, EvaluationFailed):  # whatever went wrong, the child had no part in it
        return EvaluationFailed("Unscored", found.message)
    if isinstance(found, Pending):
        return found
    score, tasks = _score(found, observed), aim(index, screen, observed)
    doubled = Screen(doublings=screen.doublings + 1)
    if score == 1 and not child.status.commit and aim(index, doubled, observed) != tasks:
        return Measured(doubled, found.spend)
    return Measured(screen.but(tasks=sum(map(len, tasks.values())), parent=score), found.spend)


def measure_child(child: Generation, observed: Observed) -> Pending | EvaluationFailed | Measured:
    screen, index = child.status.screen or Screen(), child.spec.index
    found = _met(index, index, screen, "screen", "screening", observed)
    return Measured(screen.but(child=_score(found, observed)), found.spend) if isinstance(found, Finished) else found


def _met(
    agent: int, child: int, screen: Screen, step: str, doing: str, observed: Observed
) -> Pending | EvaluationFailed | Finished:
    wanted = []
    for domain, tasks in aim(child, screen, observed).items():
        window = Window(offset=tasks.start, count=len(tasks))
        named = names.new_evaluation(observed.run, child, domain, step, ["train"], window)
        wanted.append(named.but(spec=named.spec.but(generation=agent, screens=child)))
    return gather(wanted, {}, doing, observed)


def _score(found: Finished, observed: Observed) -> float:
    domains = observed.prepared.searched
    return round(fmean([found.scores[d.name]["train"].score or 0 for d in domains], [d.weight for d in domains]), 9)
