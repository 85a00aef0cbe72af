"""A confidence interval for a mean difference of scores, which stays valid on few, skewed or lopsided tasks.

It is a Bayesian bootstrap, computed from its first three moments. For the lower end, each domain gets one made-up task
that is a total loss, and for the upper end one that is a total win. The made-up task stands for the rare task that a
small sample has missed.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

USUAL_LEVEL = 0.95
# The made-up task's weight. A weight of 1 would give fewer false gains, but would miss more real ones.
# benchmarks/verdict.py measures both errors.
MADE_UP_WEIGHT = 0.8
POWER, USUAL_LOSSES = 0.8, 0.05

Sample = Mapping[float, float]
"""How many units have each difference."""


@dataclass(frozen=True)
class Paired:
    """Two contenders' scores on the same units of one domain, in the same order."""

    seed: Sequence[float]
    best: Sequence[float]
    weight: float = 1

    @property
    def differences(self) -> list[float]:
        return [after - before for before, after in zip(self.seed, self.best, strict=True)]


def interval(domains: Sequence[Paired], level: float = USUAL_LEVEL) -> tuple[float, float]:
    """The interval for the weighted mean difference over domains."""
    gains = [Counter(domain.differences) for domain in domains]
    losses = [{-difference: count for difference, count in each.items()} for each in gains]
    weights, tail = [domain.weight for domain in domains], (1 - level) / 2
    return _lower_end(gains, weights, tail), -_lower_end(losses, weights, tail)


def level_at_look(look: int) -> float:
    """The confidence level for the n-th look at the test split: 95% at first, and higher at each later look.

    The error rates of any number of looks add up to at most twice that of the first.
    """
    return 1 - (1 - USUAL_LEVEL) * 2 / (look * (look + 1))


def detectable_gain(units: Sequence[int], weights: Sequence[float]) -> float | None:
    """The smallest gain that is judged `Improved` 80% of the time, if the agent also loses 5% of the tasks."""
    normal = NormalDist()
    tail = normal.cdf(normal.inv_cdf((1 - USUAL_LEVEL) / 2) - normal.inv_cdf(POWER))
    for gain in (hundredths / 100 for hundredths in range(1, 91)):
        shares = {1.0: gain + USUAL_LOSSES, -1.0: USUAL_LOSSES, 0.0: 1 - gain - 2 * USUAL_LOSSES}
        expected = [{difference: share * count for difference, share in shares.items()} for count in units]
        if _lower_end(expected, weights, tail) > 0:
            return gain
    return None


def times_as_many_to_rule_out(domains: Sequence[Paired], loss: float) -> float | None:
    """How many times as many units, with the same differences, would rule out this loss. None if too many would."""
    gains, weights = [Counter(domain.differences) for domain in domains], [domain.weight for domain in domains]
    times = 1.0
    while times < 10_000:
        more = [{difference: count * times for difference, count in each.items()} for each in gains]
        if _lower_end(more, weights, (1 - USUAL_LEVEL) / 2) > -loss:
            return times
        times *= 1.01
    return None


def _lower_end(samples: Sequence[Sample], weights: Sequence[float], tail: float) -> float:
    mean = second = third = 0.0
    for sample, weight in zip(samples, weights, strict=True):
        points, share = [*sample.items(), (-1, MADE_UP_WEIGHT)], weight / sum(weights)
        size = sum(count for _, count in points)
        centre = sum(value * count for value, count in points) / size
        spread, skew = (sum((value - centre) ** power * count for value, count in points) / size for power in (2, 3))
        mean += share * centre
        second += share**2 * spread / (size + 1)
        third += share**3 * 2 * skew / ((size + 1) * (size + 2))
    if second < 1e-18:  # nothing but total losses
        return -1
    return max(-1, mean + math.sqrt(second) * _standard_quantile(tail, third / second**1.5))


def _standard_quantile(tail: float, skewness: float) -> float:
    """A quantile of Pearson's type III distribution, with mean 0 and variance 1."""
    from scipy.special import gammaincinv  # slow to import, and needed once a run

    if abs(skewness) < 1e-4:
        return NormalDist().inv_cdf(tail)
    shape = 4 / skewness**2
    return (float(gammaincinv(shape, tail if skewness > 0 else 1 - tail)) - shape) * skewness / 2
