"""A confidence interval for how much more one editor's children gain than another's.

Two things are samples: the children that each editor happened to make, and the tasks that all were scored on. The
interval is Welch's, on the sum of their variances. A few children can all miss a rare outcome, so each editor gets part
of a made-up child. For the lower end, ours loses every task and the seed's wins every task. The upper end swaps them.
A few tasks can all miss the kind that one editor fixes, so each domain gets part of a made-up task in the same way.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from hyperagents.verdict.interval import USUAL_LEVEL, Paired

# With less, an editor that ruins one child in ten is too often called better than an equal one that ruins none. With
# more, real differences are missed. benchmarks/editor_verdict.py measures both errors.
MADE_UP_WEIGHT = 0.1
# Fewer children cannot show any difference.
FEWEST_CHILDREN = 3


@dataclass(frozen=True)
class _Mean:
    value: float
    variance: float
    """Of the mean."""
    degrees_of_freedom: float


def editor_interval(ours: Sequence[float], seeds: Sequence[float], domains: Sequence[Paired]) -> tuple[float, float]:
    """`ours` and `seeds` have each child's gain. `domains` have each editor's mean gain on each unit of tasks.

    Each editor needs FEWEST_CHILDREN.
    """
    if any(len(domain.seed) < 2 for domain in domains):  # one unit says nothing of how tasks vary
        return -1, 1
    swapped = [Paired(domain.best, domain.seed, domain.weight) for domain in domains]
    return _lower_end(ours, seeds, domains), -_lower_end(seeds, ours, swapped)


def _lower_end(ours: Sequence[float], theirs: Sequence[float], domains: Sequence[Paired]) -> float:
    means = [lowered := _with_made_up(ours, -1), raised := _with_made_up(theirs, 1)]
    lead, total = lowered.value - raised.value, sum(domain.weight for domain in domains)
    for domain in domains:
        share = domain.weight / total
        differences = [each * share for each in domain.differences]
        means.append(tasks := _with_made_up(differences, -share))
        lead += tasks.value - fmean(differences)
    return max(-1, lead - _margin(means))


def _with_made_up(gains: Sequence[float], made_up: float) -> _Mean:
    return _mean([*((gain, 1) for gain in gains), (made_up, MADE_UP_WEIGHT)])


def _mean(points: Sequence[tuple[float, float]]) -> _Mean:
    """Each point is a value with its weight."""
    size = sum(weight for _, weight in points)
    centre = sum(value * weight for value, weight in points) / size
    squares = sum((value - centre) ** 2 * weight for value, weight in points)
    return _Mean(centre, squares / (size - 1) / size, size - 1)


def _margin(means: Sequence[_Mean]) -> float:
    from scipy.special import stdtrit  # slow to import

    if not (variance := sum(each.variance for each in means)):  # every child is like the made-up one
        return 0
    degrees_of_freedom = 1 / sum((each.variance / variance) ** 2 / each.degrees_of_freedom for each in means)
    return float(stdtrit(degrees_of_freedom, (1 + USUAL_LEVEL) / 2)) * math.sqrt(variance)
