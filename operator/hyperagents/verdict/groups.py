"""The paper's statistics over repeated runs: a median, its bootstrap interval, and a one-sided test."""

from collections.abc import Sequence
from typing import NamedTuple

RESAMPLES = 1000
BOOTSTRAP_SEED = 42


class Median(NamedTuple):
    value: float
    low: float
    high: float


def median_of(values: Sequence[float]) -> Median:
    import numpy as np

    resampled = np.random.default_rng(BOOTSTRAP_SEED).choice(sorted(values), (RESAMPLES, len(values)))
    low, high = np.percentile(np.median(resampled, axis=1), [2.5, 97.5])
    return Median(float(np.median(values)), float(low), float(high))


def chance_of_lead(ahead: Sequence[float], behind: Sequence[float], *, paired: bool) -> float:
    """The p-value for `ahead` being greater: Wilcoxon's signed-rank test for pairs, else Mann and Whitney's."""
    from scipy import stats

    if not paired:
        return float(stats.mannwhitneyu(ahead, behind, alternative="greater").pvalue)
    # Rounded, so that equal differences are ranked as ties.
    differences = [round(a - b, 9) for a, b in zip(ahead, behind, strict=True)]
    return float(stats.wilcoxon(differences, alternative="greater").pvalue) if any(differences) else 1.0
