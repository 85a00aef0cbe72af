"""Divides labelled tasks into splits."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

from hyperagents.domain import Split, Task, fingerprint, links_of, units_of
from hyperagents_domains.labels.scorers import normal

SPLITS: tuple[Split, ...] = ("train", "validation", "test")
# With more labels than this they are free text, and any answer is of the right form.
MOST_CLASSES = 100
Stratum = Callable[[Task], str]
Earlier = Mapping[str, Split]
"""By id, the splits that tasks had in earlier runs."""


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


def in_thirds(tasks: Sequence[Task], seed: int, earlier: Earlier) -> dict[Split, list[Task]]:
    """Three splits of equal size, each with an even share of every label."""
    return _dealt(tasks, seed, dict.fromkeys(SPLITS, 1), earlier)


def with_validation(
    splits: dict[Split, list[Task]], share: float, seed: int, earlier: Earlier
) -> dict[Split, list[Task]]:
    """Moves `share` of train into validation."""
    return splits | _dealt(splits["train"], seed, {"train": 1 - share, "validation": share}, earlier)


def by_content(tasks: Sequence[Task]) -> list[Task]:
    """Sorts tasks by their content, so that the order does not depend on the file's."""
    return sorted(tasks, key=lambda task: (fingerprint(task), str(task.hidden), str(task.inputs), task.group or ""))


def _dealt(
    tasks: Sequence[Task], seed: int, shares: Mapping[Split, float], earlier: Earlier
) -> dict[Split, list[Task]]:
    parts = in_shares(tasks, seed, shares, earlier)
    # Such as an earlier run's test file, given as the whole data.
    return in_shares(tasks, seed, shares, {}) if earlier and not parts["train"] else parts


def in_shares(
    tasks: Sequence[Task], seed: int, shares: Mapping[Split, float], earlier: Earlier
) -> dict[Split, list[Task]]:
    """Assigns bundles of related tasks to splits. A bundle that an earlier run had keeps its split.

    Each other bundle goes whole to the split that is furthest below its share, the largest bundles first.
    """
    parts: dict[Split, list[Task]] = {split: [] for split in shares}
    new = {}
    for bundle in _bundles(by_content(tasks)):
        had = {earlier.get(task.id) for task in bundle}
        if kept := next((split for split in shares if split in had), None):
            parts[kept].extend(bundle)
        else:
            new[id(bundle[0])] = bundle
    strata = shuffled_strata([bundle[0] for bundle in new.values()], random.Random(seed))
    for bundle in sorted((new[id(first)] for stratum in strata for first in stratum), key=len, reverse=True):
        parts[min(shares, key=lambda split: len(parts[split]) / shares[split])].extend(bundle)
    return {split: by_content(part) for split, part in parts.items()}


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
