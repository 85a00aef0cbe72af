"""Whether a gain is real: the paired difference on the test split, with a 95% interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, variance

from hyperagents.api.run import Comparison, VerdictResult
from hyperagents.api.trial import Trial


@dataclass(frozen=True)
class Paired:
    """Both agents' scores on the same tasks of one domain, in the same order."""

    seed: Sequence[float]
    best: Sequence[float]
    seed_invalid: int = 0
    best_invalid: int = 0
    weight: float = 1

    @classmethod
    def of(cls, seed: Sequence[Trial], best: Sequence[Trial], weight: float) -> "Paired":
        seed_scores, best_scores = ([trial.score or 0 for trial in trials] for trials in (seed, best))
        seed_invalid, best_invalid = (sum(not trial.valid for trial in trials) for trials in (seed, best))
        return cls(seed_scores, best_scores, seed_invalid, best_invalid, weight)

    @property
    def differences(self) -> list[float]:
        return [after - before for before, after in zip(self.seed, self.best, strict=True)]


def compare(domains: Sequence[Paired], *, same_agent: bool = False) -> Comparison:
    if not domains:
        return Comparison(result="NotTested")
    shares = [domain.weight / sum(each.weight for each in domains) for domain in domains]
    difference = fmean([fmean(domain.differences) for domain in domains], shares)
    low, high = (0.0, 0.0) if same_agent else _interval([domain.differences for domain in domains], shares)
    low, high = max(-1, min(low, difference)), min(1, max(high, difference))
    result: VerdictResult = "Improved" if low > 0 else "Regressed" if high < 0 else "Inconclusive"
    figures = {
        "seed_score": fmean([fmean(domain.seed) for domain in domains], shares),
        "best_score": fmean([fmean(domain.best) for domain in domains], shares),
        "difference": difference,
        "low": low,
        "high": high,
        "seed_invalid": fmean([domain.seed_invalid / len(domain.seed) for domain in domains], shares),
        "best_invalid": fmean([domain.best_invalid / len(domain.best) for domain in domains], shares),
    }
    tasks = sum(len(domain.seed) for domain in domains)
    return Comparison(result=result, tasks=tasks).but(**{name: round(value, 6) for name, value in figures.items()})


def _interval(domains: Sequence[Sequence[float]], shares: Sequence[float]) -> tuple[float, float]:
    """Student's interval for the weighted mean over domains, with Welch's degrees of freedom.

    Each domain gets one made-up win and one made-up loss, as in Bonett and Price's interval for paired
    proportions. Without them three wins out of three would have no variance, and count as proof.
    """
    from scipy.special import stdtrit  # slow to import, and needed once a run

    samples = []
    for differences in domains:
        largest = max(map(abs, differences)) or 1.0
        samples.append([*differences, largest, -largest])
    errors = [share**2 * variance(sample) / len(sample) for share, sample in zip(shares, samples, strict=True)]
    freedom = sum(errors) ** 2 / sum(e**2 / (len(sample) - 1) for e, sample in zip(errors, samples, strict=True))
    margin = float(stdtrit(freedom, 0.975)) * sum(errors) ** 0.5
    centre = fmean([fmean(sample) for sample in samples], shares)
    return centre - margin, centre + margin
