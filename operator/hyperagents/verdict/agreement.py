"""Whether a judge's scores follow people's ratings.

Approved and rejected answers weigh the same, so a judge that passes everything gets 0.5 however rare complaints are.
The interval is a Bayesian bootstrap over conversations. As in the verdict's interval, each end gets a made-up answer of
each kind, which stands for the case that a small sample has missed.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from hyperagents.api.judges import CheckResult
from hyperagents.verdict.interval import MADE_UP_WEIGHT, USUAL_LEVEL

CHANCE, GOOD, PASS_MARK = 0.5, 0.8, 0.5
# Of each kind. A coin is right about a handful of answers too often for them to vouch for a judge.
LEAST_UNITS = 5
DRAWS = 2000


@dataclass(frozen=True)
class Graded:
    score: float
    is_approved: bool
    unit: int
    """Answers from one conversation share it."""

    @property
    def is_disputed(self) -> bool:
        return (self.score >= PASS_MARK) != self.is_approved


@dataclass(frozen=True)
class Agreement:
    result: CheckResult
    estimate: float | None = None
    low: float | None = None
    high: float | None = None


def agreement_of(graded: Sequence[Graded]) -> Agreement:
    """A judge fails only if the ratings do not show it to beat chance, and do show that it is not good."""
    approved, rejected = ([each for each in graded if each.is_approved is kind] for kind in (True, False))
    if not (approved and rejected):
        return Agreement("NoBetterThanChance" if _disputes_most(graded) else "TooSmall")
    estimate, low, high = _interval(approved, rejected)
    if low <= CHANCE:
        return Agreement("NoBetterThanChance" if high < GOOD else "TooSmall", estimate, low, high)
    fewest = min(len({each.unit for each in kind}) for kind in (approved, rejected))
    return Agreement("Agrees" if fewest >= LEAST_UNITS else "TooSmall", estimate, low, high)


def _disputes_most(graded: Sequence[Graded]) -> bool:
    """Ratings of one kind can show only this, since a judge that passes or fails everything may match them all."""
    from scipy.special import betaincinv

    sizes = Counter(each.unit for each in graded)
    disputed = sum(each.is_disputed / sizes[each.unit] for each in graded)
    agreed = max(0.0, len(sizes) - disputed)
    return bool(disputed) and float(betaincinv(agreed + MADE_UP_WEIGHT, disputed, (1 + USUAL_LEVEL) / 2)) < CHANCE


def _interval(approved: Sequence[Graded], rejected: Sequence[Graded]) -> tuple[float, float, float]:
    import numpy as np

    generator = np.random.default_rng(0)
    units = {unit: number for number, unit in enumerate(sorted({each.unit for each in (*approved, *rejected)}))}
    # The first row has equal weights and no made-up answer, and gives the estimate.
    of_units = np.vstack([np.ones(len(units)), generator.exponential(size=(DRAWS, len(units)))])
    weights = []
    for kind in (approved, rejected):
        sizes = Counter(each.unit for each in kind)
        real = of_units[:, [units[each.unit] for each in kind]] / [sizes[each.unit] for each in kind]
        own = np.column_stack([real, np.append(0, generator.gamma(MADE_UP_WEIGHT, size=DRAWS))])
        weights.append(own / own.sum(axis=1, keepdims=True))

    def drawn(made_up_approved: float, made_up_rejected: float) -> list[float]:
        leads = np.subtract.outer(
            [*(each.score for each in approved), made_up_approved],
            [*(each.score for each in rejected), made_up_rejected],
        )
        return list(((weights[0] @ ((np.sign(leads) + 1) / 2)) * weights[1]).sum(axis=1))

    given = {each.score for each in (*approved, *rejected)}
    bottom, top = (min(given), max(given)) if len(given) > 1 else (0, 1)
    (estimate, *worst), (_, *best), tail = drawn(bottom, top), drawn(top, bottom), (1 - USUAL_LEVEL) / 2
    low, high = min(estimate, float(np.quantile(worst, tail))), max(estimate, float(np.quantile(best, 1 - tail)))
    return round(float(estimate), 6), round(float(low), 6), round(float(high), 6)
