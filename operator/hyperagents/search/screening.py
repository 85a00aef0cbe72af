"""Screening: each edit aims at a few train tasks, and its child goes on only if it beats the parent on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from hyperagents.api.evaluation import EvaluationSpec, ScoreTable, Window
from hyperagents.api.generation import Generation, GenerationStatus, Screen
from hyperagents.api.rounds import SCREENING
from hyperagents.api.run import PreparedDomain
from hyperagents.search.policy import Check, Extension, Stop, Traits
from hyperagents.search.stages import planned_tasks

MOST_TASKS = 100


@dataclass(frozen=True)
class Screening(Extension):
    tasks: int

    @property
    def traits(self) -> Traits:
        return replace(self.base.traits, rounds=(*self.base.rounds, SCREENING))

    def aim(self, child: Generation, domains: Sequence[PreparedDomain]) -> dict[str, range]:
        screen = child.status.screen
        return self._tasks_for(child, screen.doublings, domains) if screen else {}

    def first_check(self, agent: Generation, domains: Sequence[PreparedDomain]) -> Check | Stop | None:
        if not agent.is_by_editor:  # only an editor aims at tasks
            return None
        screen = agent.status.screen or Screen()
        if screen.parent is None:
            return self._check_parent(agent, screen, domains)
        if not agent.status.commit:
            return None
        if screen.child is None:
            return self._check_child(agent, screen, domains)
        if passes(screen.parent, screen.child):
            return None
        where = f"on the {screen.tasks} tasks that its edit aimed at"
        return Stop("NoGain", f"{where} it scores {screen.child:.3g}, and its parent {screen.parent:.3g}")

    def _check_parent(self, child: Generation, screen: Screen, domains: Sequence[PreparedDomain]) -> Check:
        """Until the edit is made, the tasks are doubled for as long as the parent gets them all right."""
        tasks = self._tasks_for(child, screen.doublings, domains)
        can_double = not child.status.commit and self._tasks_for(child, screen.doublings + 1, domains) != tasks

        def record(status: GenerationStatus, scores: ScoreTable) -> GenerationStatus:
            score = _mean_on_train(domains, scores)
            if score == 1 and can_double:
                return status.but(screen=Screen(doublings=screen.doublings + 1))
            return status.but(screen=screen.but(tasks=sum(map(len, tasks.values())), parent=score))

        evaluations = screening_evaluations(child.spec.parent or 0, tasks, child)
        return Check(f"aim{screen.doublings + 1}", "finding tasks to aim at", evaluations, record)

    def _check_child(self, child: Generation, screen: Screen, domains: Sequence[PreparedDomain]) -> Check:
        def record(status: GenerationStatus, scores: ScoreTable) -> GenerationStatus:
            return status.but(screen=screen.but(child=_mean_on_train(domains, scores)))

        evaluations = screening_evaluations(child.spec.index, self.aim(child, domains), child)
        return Check("screen", "screening", evaluations, record)

    def _tasks_for(self, child: Generation, doublings: int, domains: Sequence[PreparedDomain]) -> dict[str, range]:
        return {d.name: aimed_at(child.number, self.tasks, doublings, planned_tasks(d, "train")) for d in domains}


def aimed_at(child: int, tasks: int, doublings: int, size: int) -> range:
    """Each child takes the next tasks of the split, so that consecutive edits learn from different tasks."""
    count = min(tasks << doublings, size, MOST_TASKS)
    first = min((child - 1) * tasks % size, size - count)
    return range(first, first + count)


def passes(parent: float, child: float) -> bool:
    """A parent that fails no task cannot be beaten, so its child only has to match it."""
    return child > parent or child == 1


def screening_evaluations(scored_agent: int, tasks: dict[str, range], child: Generation) -> list[EvaluationSpec]:
    return [
        EvaluationSpec(
            run=child.spec.run,
            generation=scored_agent,
            domain=domain,
            splits=["train"],
            tasks=Window(offset=positions.start, count=len(positions)),
            screens=child.spec.index,
        )
        for domain, positions in tasks.items()
    ]


def _mean_on_train(domains: Sequence[PreparedDomain], scores: ScoreTable) -> float:
    return round(fmean([scores[d.name]["train"].score or 0 for d in domains], [d.weight for d in domains]), 9)
