"""Compares two editors by what their children gain over the seed, on the same tasks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from hyperagents.api.verdict import VerdictResult
from hyperagents.records.trial import Trial
from hyperagents.verdict.comparison import Match
from hyperagents.verdict.editor_interval import editor_interval
from hyperagents.verdict.interval import Paired

Trials = Mapping[str, Sequence[Trial]]
"""One agent's, by domain."""


@dataclass(frozen=True)
class Contest:
    """Each editor is a list of its children. A child that is broken or unchanged has the seed's trials."""

    weights: Mapping[str, float]
    seed: Trials
    ours: Sequence[Trials]
    seeds: Sequence[Trials]


@dataclass(frozen=True)
class Judgement:
    result: VerdictResult
    difference: float
    low: float
    high: float
    seed_score: float
    ours: list[float]
    """Each child's gain."""
    seeds: list[float]


def judge(contest: Contest) -> Judgement:
    def by_unit(child: Trials) -> list[Paired]:
        return [Match(d, weight, [contest.seed[d]], [child[d]]).paired for d, weight in contest.weights.items()]

    ours, seeds = (list(map(by_unit, children)) for children in (contest.ours, contest.seeds))
    weights = list(contest.weights.values())
    our_gains, seeds_gains = (
        [fmean([fmean(domain.differences) for domain in child], weights) for child in children]
        for children in (ours, seeds)
    )
    domains = [Paired(_mean_gains(seeds, n), _mean_gains(ours, n), weight) for n, weight in enumerate(weights)]
    low, high = editor_interval(our_gains, seeds_gains, domains)
    return Judgement(
        result="Improved" if low > 0 else "Regressed" if high < 0 else "Inconclusive",
        difference=fmean(our_gains) - fmean(seeds_gains),
        low=low,
        high=high,
        seed_score=fmean([fmean(domain.seed) for domain in ours[0]], weights),
        ours=our_gains,
        seeds=seeds_gains,
    )


def _mean_gains(children: Sequence[Sequence[Paired]], domain: int) -> list[float]:
    """The children's mean gain on each unit of this domain."""
    return list(map(fmean, zip(*(child[domain].differences for child in children), strict=True)))


def never_answers(trials: Trials) -> bool:
    return not any(trial.valid for each in trials.values() for trial in each)
