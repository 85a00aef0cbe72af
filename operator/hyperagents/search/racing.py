"""Stops scoring a child that is very unlikely to be a leader. Only train decides, since meta agents see outcomes."""

from collections.abc import Sequence
from statistics import NormalDist, fmean

from hyperagents.verdict.interval import Paired

LEADERS = 3


def is_behind(domains: Sequence[Paired], confidence: float) -> bool:
    """`seed` has the leaders' mean on each task that the child has met, and `best` the child's own score there."""
    total, lead, spread = sum(domain.weight for domain in domains), 0.0, 0.0
    for domain in domains:
        # A made-up win and loss, as in the verdict, so that a few equal differences are no proof.
        differences, share = [*domain.differences, 1, -1], domain.weight / total
        mean, count = fmean(differences), len(differences)
        lead += share * mean
        spread += share**2 * sum((each - mean) ** 2 for each in differences) / (count - 1) / count
    return bool(lead + NormalDist().inv_cdf(confidence) * spread**0.5 < 0)


def estimate(domains: Sequence[Paired], leaders_score: float) -> float:
    """The leaders' score, less what the child lost to them on shared tasks. Tasks that it never met cost nothing."""
    lead = fmean([fmean(domain.differences) for domain in domains], [domain.weight for domain in domains])
    return round(max(0.0, leaders_score + lead), 6)
