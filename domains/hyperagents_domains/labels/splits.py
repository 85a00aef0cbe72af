"""Deals labelled tasks into splits."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence

from hyperagents.domain import Split, Task

SPLITS: tuple[Split, ...] = ("train", "validation", "test")


def by_label(tasks: Sequence[Task], label: Callable[[Task], str], generator: random.Random) -> list[list[Task]]:
    groups = defaultdict(list)
    for task in tasks:
        groups[label(task)].append(task)
    shuffled = [generator.sample(group, len(group)) for _, group in sorted(groups.items())]
    return generator.sample(shuffled, len(shuffled))


def in_thirds(tasks: Sequence[Task], label: Callable[[Task], str], seed: int) -> dict[Split, list[Task]]:
    """Each label is shared out evenly, and so are the splits' sizes."""
    dealt = [task for group in by_label(tasks, label, random.Random(seed)) for task in group]
    return {split: dealt[number::3] for number, split in enumerate(SPLITS)}


def in_fair_order(tasks: Sequence[Task], label: Callable[[Task], str], seed: int) -> list[Task]:
    """Spreads each label evenly, so that a first stage is a fair sample even of a table sorted by label."""
    generator = random.Random(seed)
    placed = [
        ((rank + generator.random()) / len(group), task)
        for group in by_label(tasks, label, generator)
        for rank, task in enumerate(group)
    ]
    return [task for _, task in sorted(placed, key=lambda pair: pair[0])]
