"""Thompson sampling over clades, after the Huxley-Goedel Machine (arXiv 2510.21614).

An agent is worth editing if it and its descendants do well, and worth scoring further if it does well itself.
"""

import random
from collections.abc import Collection, Sequence

from hyperagents.search.selection import Candidate


def wants_child(tasks_scored: float, children: int, expansion: float) -> bool:
    """Otherwise the next step is to score an agent on more tasks. Both counts include the work in flight."""
    return bool(tasks_scored**expansion >= children)


def draw_parent(candidates: Sequence[Candidate], generator: random.Random) -> int:
    wins = {each.index: each.score * each.tasks for each in candidates}
    tasks = {each.index: each.tasks for each in candidates}
    for each in sorted(candidates, key=lambda each: -each.index):  # a child's index is above its parent's
        if each.parent in wins:
            wins[each.parent] += wins[each.index]
            tasks[each.parent] += tasks[each.index]
    able = [each.index for each in candidates if each.score] or list(wins)
    return max(able, key=lambda index: generator.betavariate(1 + wins[index], 1 + max(0, tasks[index] - wins[index])))


def draw_to_score(candidates: Sequence[Candidate], open: Collection[int], generator: random.Random) -> int:
    def draw(each: Candidate) -> float:
        return generator.betavariate(1 + each.score * each.tasks, 1 + (1 - each.score) * each.tasks)

    return max((each for each in candidates if each.index in open), key=draw).index
