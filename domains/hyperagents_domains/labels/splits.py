"""Deals labelled tasks into splits."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence

from hyperagents.domain import Split, Task
from hyperagents_domains.labels.scorers import normal

SPLITS: tuple[Split, ...] = ("train", "validation", "test")
Stratum = Callable[[Task], str]


def label_of(task: Task) -> str:
    return normal(task.hidden)


def shuffled_strata(tasks: Sequence[Task], generator: random.Random, stratum: Stratum = label_of) -> list[list[Task]]:
    groups = defaultdict(list)
    for task in tasks:
        groups[stratum(task)].append(task)
    shuffled = [generator.sample(group, len(group)) for _, group in sorted(groups.items())]
    return generator.sample(shuffled, len(shuffled))


def as_given(tasks: Sequence[Task], splits: Sequence[Split]) -> dict[Split, list[Task]]:
    return {split: [task for task, its in zip(tasks, splits, strict=True) if its == split] for split in SPLITS}


def in_thirds(tasks: Sequence[Task], seed: int) -> dict[Split, list[Task]]:
    """Each label is shared out evenly, and so are the splits' sizes."""
    dealt = [task for group in shuffled_strata(tasks, random.Random(seed)) for task in group]
    return {split: dealt[number::3] for number, split in enumerate(SPLITS)}


def in_fair_order(tasks: Sequence[Task], seed: int, stratum: Stratum = label_of) -> list[Task]:
    """Spreads each label evenly, so that the first few are a fair sample even of a table sorted by label."""
    generator = random.Random(seed)
    placed = [
        ((rank + generator.random()) / len(group), task)
        for group in shuffled_strata(tasks, generator, stratum)
        for rank, task in enumerate(group)
    ]
    return [task for _, task in sorted(placed, key=lambda pair: pair[0])]
