"""Deals labelled tasks into splits."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from hyperagents.domain import Split, Task, links_of, units_of
from hyperagents_domains.labels.scorers import normal

SPLITS: tuple[Split, ...] = ("train", "validation", "test")
# With more labels than this they are free text, and any answer is of the right form.
MOST_CLASSES = 100
Stratum = Callable[[Task], str]


def are_classes(labels: Counter[str]) -> bool:
    return len(labels) <= min(MOST_CLASSES, labels.total() / 2)


def right_answers(task: Task) -> list[str]:
    return task.hidden if isinstance(task.hidden, list) else [task.hidden]


def label_of(task: Task) -> str:
    return normal(right_answers(task)[0])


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
    return dict(zip(SPLITS, _dealt(tasks, seed, (1, 1, 1)), strict=True))


def with_validation(splits: dict[Split, list[Task]], share: float, seed: int) -> dict[Split, list[Task]]:
    """Takes that share of train."""
    train, validation = _dealt(splits["train"], seed, (1 - share, share))
    return splits | {"train": train, "validation": validation}


def _dealt(tasks: Sequence[Task], seed: int, shares: Sequence[float]) -> list[list[Task]]:
    """Each bundle goes whole to the part that is furthest behind its share, the large ones first."""
    bundles = {id(bundle[0]): bundle for bundle in _bundles(tasks)}
    strata = shuffled_strata([bundle[0] for bundle in bundles.values()], random.Random(seed))
    parts: list[list[Task]] = [[] for _ in shares]
    for bundle in sorted((bundles[id(first)] for stratum in strata for first in stratum), key=len, reverse=True):
        min(zip(parts, shares, strict=True), key=lambda pair: len(pair[0]) / pair[1])[0].extend(bundle)
    return parts


def _bundles(tasks: Sequence[Task]) -> list[list[Task]]:
    """The tasks that must share a split: copies, the rows of a group, and whatever those link."""
    return [[tasks[position] for position in unit] for unit in units_of(list(map(links_of, tasks)))]


def in_fair_order(tasks: Sequence[Task], seed: int, stratum: Stratum = label_of) -> list[Task]:
    """Spreads each label evenly, so that the first few are a fair sample even of a table sorted by label."""
    generator = random.Random(seed)
    placed = [
        ((rank + generator.random()) / len(group), task)
        for group in shuffled_strata(tasks, generator, stratum)
        for rank, task in enumerate(group)
    ]
    return [task for _, task in sorted(placed, key=lambda pair: pair[0])]
