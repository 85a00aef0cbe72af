"""Before an edit, scores its parent on enough train tasks to show the editor many failures.

The tasks begin with those that the edit aims at, so siblings share most of them, and their trials are reused.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from hyperagents.api.evaluation import ScoreTable
from hyperagents.api.generation import Generation, GenerationStatus, Screen
from hyperagents.api.run import PreparedDomain
from hyperagents.api.search import Search
from hyperagents.search.policy import Check, Extension, Stop
from hyperagents.search.screening import MOST_TASKS, aimed_at, screening_evaluations
from hyperagents.search.stages import planned_tasks

USUAL_FAILURES = 20
LEAST_STEP = 10
"""Each step starts a Job, so it adds at least this many tasks."""


def failures_wanted(search: Search) -> int:
    if search.screening and search.screening.failures is not None:
        return search.screening.failures
    return 0 if search.meta_agent.method == "Examples" else USUAL_FAILURES


@dataclass(frozen=True)
class Survey(Extension):
    aimed_tasks: int
    failures: int

    def first_check(self, agent: Generation, domains: Sequence[PreparedDomain]) -> Check | Stop | None:
        check, status = self.base.first_check(agent, domains), agent.status
        if check or not status.screen or status.commit:
            return check
        return self._next_step(agent, status.screen, domains)

    def _next_step(self, child: Generation, screen: Screen, domains: Sequence[PreparedDomain]) -> Check | None:
        sizes = {domain.name: planned_tasks(domain, "train") for domain in domains}
        done = screen.surveyed or max(map(len, self.aim(child, domains).values()))
        failed = screen.tasks * (1 - (screen.parent or 0)) if screen.failed is None else screen.failed
        count = min(MOST_TASKS, max(sizes.values()), done + tasks_to_add(self.failures, failed, done))
        if count <= done:
            return None

        def record(status: GenerationStatus, scores: ScoreTable) -> GenerationStatus:
            found = sum(each["train"].failed or 0 for each in scores.values())
            return status.but(screen=screen.but(surveyed=count, failed=found))

        tasks = {name: _from_aim(child, self.aimed_tasks, count, size) for name, size in sizes.items()}
        evaluations = screening_evaluations(child.spec.parent or 0, tasks, child)
        return Check(f"survey{count}", "finding failures to show the editor", evaluations, record, is_shared=True)


def tasks_to_add(wanted: int, failed: float, scored: int) -> int:
    """As many as should bring the failures to the number wanted, at the rate so far.

    A step is at most twice that number, since the first few tasks say little about the rate.
    """
    if failed >= wanted:
        return 0
    rate = (failed + 1) / (scored + 2)
    return max(LEAST_STEP, min(2 * wanted, math.ceil((wanted - failed) / rate)))


def _from_aim(child: Generation, aimed_tasks: int, count: int, size: int) -> range:
    first = min(aimed_at(child.number, aimed_tasks, 0, size).start, max(0, size - count))
    return range(first, min(size, first + count))
