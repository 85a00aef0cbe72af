"""Where each agent stands in the tree: the seed on the left, a column for each depth, and no edges that cross."""

from collections.abc import Sequence

from hyperagents.client import family
from hyperagents.client.run import Run

# Rows that a narrow tree may fan out over.
LEAST_ROOM = 9


def places(run: Run) -> dict[int, tuple[int, float]]:
    """Each agent's column and row. Its row is as near its parent's as its neighbours allow."""
    levels, rows = family.levels(run.objects), dict[int, float]()
    room = max([LEAST_ROOM, *(len(level) - 1 for level in levels)])
    for level in levels:
        parents = (run.objects.agent(index).spec.parent for index in level)
        wanted = [rows[parent] if parent in rows else room / 2 for parent in parents]
        rows |= zip(level, spread(wanted, room), strict=True)
    top = min(rows.values(), default=0)
    return {index: (depth, round(rows[index] - top, 3)) for depth, level in enumerate(levels) for index in level}


def spread(wanted: Sequence[float], room: float) -> list[float]:
    """Places from 0 to `room`, in the same order, at least 1 apart, and as near the wanted ones as that allows."""
    # Groups of touching neighbours, each as the sum of its members' wanted starts, and its size.
    groups: list[tuple[float, int]] = []
    for number, place in enumerate(wanted):
        total, size = place - number, 1
        while groups and groups[-1][0] / groups[-1][1] > total / size:
            earlier = groups.pop()
            total, size = total + earlier[0], size + earlier[1]
        groups.append((total, size))
    starts = [min(max(0, total / size), room - len(wanted) + 1) for total, size in groups for _ in range(size)]
    return [start + number for number, start in enumerate(starts)]
