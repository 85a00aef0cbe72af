"""Compares two contenders by their trials on the same tasks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import comb
from statistics import fmean

from hyperagents.api.verdict import Comparison, TaskCost, VerdictResult
from hyperagents.records.trial import Trial
from hyperagents.verdict.interval import USUAL_LEVEL, Paired, interval
from hyperagents.verdict.units import Units, by_unit, units_of

Tries = Sequence[Sequence[Trial]]
"""One contender's trials in one domain: by repeat, and then by task."""


@dataclass(frozen=True)
class Match:
    domain: str
    weight: float
    before: Tries
    """The trials of the seed, or of a control."""
    after: Tries
    fresh: int = 0
    """How many of the tasks, from the first, no earlier run has looked at."""

    @cached_property
    def units(self) -> Units:
        """Uses the links of both sides, since one side's trials may be in archive format 1, which has none."""
        pairs = zip(self.before[0], self.after[0], strict=True)
        return units_of([[link for each in pair if each.context for link in each.context.links] for pair in pairs])

    @cached_property
    def familiar(self) -> set[int]:
        """The positions of the tasks that the search also used."""
        firsts = (self.before[0], self.after[0])
        return {n for trials in firsts for n, trial in enumerate(trials) if trial.context and trial.context.is_familiar}

    @property
    def paired(self) -> Paired:
        seed, best = (self.by_unit(tries, lambda trial: trial.score or 0) for tries in (self.before, self.after))
        return Paired(seed, best, self.weight)

    def by_unit(self, tries: Tries, figure: Callable[[Trial], float]) -> list[float]:
        return by_unit([list(map(figure, trials)) for trials in tries], self.units)

    def on_new_tasks(self) -> "Match":
        before, after = (
            [[trial for n, trial in enumerate(trials) if n not in self.familiar] for trials in tries]
            for tries in (self.before, self.after)
        )
        return replace(self, before=before, after=after, fresh=len(set(range(self.fresh)) - self.familiar))

    def on_fresh_tasks(self) -> "Match":
        before, after = ([trials[: self.fresh] for trials in tries] for tries in (self.before, self.after))
        return replace(self, before=before, after=after)


def compare(matches: Sequence[Match], level: float = USUAL_LEVEL) -> Comparison:
    if not matches:
        return Comparison(result="NotTested")
    pairs, weights = [match.paired for match in matches], [match.weight for match in matches]
    difference = fmean([fmean(pair.differences) for pair in pairs], weights)
    is_one_agent = all(match.before is match.after for match in matches)
    low, high = (0.0, 0.0) if is_one_agent else interval(pairs, level)
    low, high = min(low, difference), max(high, difference)
    result: VerdictResult = "Improved" if low > 0 else "Regressed" if high < 0 else "Inconclusive"
    seed, best = _Side(matches, [m.before for m in matches]), _Side(matches, [m.after for m in matches])
    return Comparison(
        result=result,
        seed_score=seed.mean(lambda trial: trial.score or 0),
        best_score=best.mean(lambda trial: trial.score or 0),
        difference=round(difference, 6),
        low=round(low, 6),
        high=round(high, 6),
        seed_invalid=seed.mean(lambda trial: not trial.valid),
        best_invalid=best.mean(lambda trial: not trial.valid),
        seed_always_right=seed.always_right(),
        best_always_right=best.always_right(),
        seed_pass_k=seed.pass_k(),
        best_pass_k=best.pass_k(),
        seed_cost=seed.cost(),
        best_cost=best.cost(),
        tasks=sum(len(match.after[0]) for match in matches),
        units=sum(len(match.units) for match in matches),
    )


@dataclass(frozen=True)
class _Side:
    matches: Sequence[Match]
    tries: Sequence[Tries]

    def mean(self, figure: Callable[[Trial], float], digits: int = 6) -> float:
        """The mean over units, and then over domains by their weights."""
        means = [fmean(match.by_unit(tries, figure)) for match, tries in zip(self.matches, self.tries, strict=True)]
        return round(fmean(means, [match.weight for match in self.matches]), digits)

    def always_right(self) -> float | None:
        return chances[-1] if (chances := self.pass_k()) else None

    def pass_k(self) -> list[float] | None:
        """For each k, the chance that k of a task's tries, drawn without replacement, all score 1."""
        if (repeats := len(self.tries[0])) == 1:
            return None

        def in_domain(match: Match, tries: Tries, k: int) -> float:
            passes = [sum(trial.score == 1 for trial in task) for task in zip(*tries, strict=True)]
            return fmean(by_unit([[comb(count, k) / comb(repeats, k) for count in passes]], match.units))

        domains, weights = list(zip(self.matches, self.tries, strict=True)), [match.weight for match in self.matches]
        return [round(fmean([in_domain(*each, k) for each in domains], weights), 6) for k in range(1, repeats + 1)]

    def cost(self) -> TaskCost | None:
        """None where a trial has no record of its usage."""
        if not all(trial.usage for tries in self.tries for trials in tries for trial in trials):
            return None
        return TaskCost(
            tokens=self.mean(lambda trial: trial.usage.tokens if trial.usage else 0, 1),
            usd=self.mean(lambda trial: trial.usage.usd if trial.usage else 0, 9),
            seconds=self.mean(lambda trial: trial.seconds or 0, 3),
        )


def cost_ratio(comparison: Comparison) -> float | None:
    """The best agent's cost per task divided by the seed's: in dollars, or in tokens if either has no price."""
    seed, best = comparison.seed_cost, comparison.best_cost
    if not (seed and best and seed.tokens):
        return None
    return best.usd / seed.usd if seed.usd and best.usd else best.tokens / seed.tokens
