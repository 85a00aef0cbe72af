"""How often a line of successors is convincing with no true gain, and how often it finds a real one.

The product's own code merges the rows, deals the splits, counts the looks and decides. Only the scores are simulated.
"""

import asyncio
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hyperagents.records.trial import Trial
from hyperagents.verdict.comparison import Match
from hyperagents.verdict.doubts import Case, objections
from support.lines import prepared_week

SUCCESSORS, CHILDREN, CHAINS = 20, 5, 1000
SEED = 2027
MEAN_SCORE, GAIN = 0.6, 0.15
# A child answers this share of the rows anew, and the others as its parent did.
CHANGED_SHARE = 0.3
TRIALS = [Trial(task="", purpose="verdict", score=percent / 100, valid=True) for percent in range(101)]
# Test rows at first, new test rows for each successor, and perSplit.
DESIGNS = ((30, 0, None), (100, 0, None), (300, 0, None), (30, 10, None), (100, 30, None), (100, 50, 100))


@dataclass(frozen=True)
class Week:
    validation: np.ndarray
    test: np.ndarray
    fresh: int
    inherited_looks: int


async def line_of(size: int, added: int, cap: int | None, successors: int = SUCCESSORS) -> list[Week]:
    """The first run and its successors. Scores have no part in this, so all chains share it."""
    weeks, last, end = [], None, 0
    with tempfile.TemporaryDirectory() as folder:
        for number in range(successors + 1):
            start, end = (end, end + 3 * added) if number and added else (0, 3 * size)
            rows = [{"text": f"ticket {n}", "label": "ab"[n % 2]} for n in range(start, end)]
            last = await prepared_week(Path(folder), rows, last, **({"perSplit": cap} if cap else {}))
            validation, test = (
                np.array([int(task.inputs["text"].split()[1]) for task in last.dataset.splits[split]])
                for split in ("validation", "test")
            )
            weeks.append(Week(validation, test, last.domain.fresh_test_tasks or 0, last.inherited_looks))
    return weeks


def searches(
    weeks: Sequence[Week], generator: np.random.Generator, *, is_binary: bool, gains_in: int | None = None
) -> Iterator[tuple[Week, np.ndarray, np.ndarray | None]]:
    """For each run, the seed's scores and those of the child that beat it on validation, in hundredths.

    An agent keeps its score on a row for good. In the run `gains_in`, one child is truly better.
    """
    rows = 1 + max(max(week.validation.max(), week.test.max()) for week in weeks)
    ease = generator.beta(2 * MEAN_SCORE, 2 - 2 * MEAN_SCORE, rows)

    def answers(which: np.ndarray) -> np.ndarray:
        chance, own = generator.random(len(which)), ease[which]
        # A continuous score is uniform below the row's ease or above it, so that its mean is that ease.
        spread = np.where(
            chance < own, own + (1 - own) * generator.random(len(which)), own * generator.random(len(which))
        )
        return np.asarray(np.rint(100 * ((chance < own) if is_binary else spread)), dtype=int)

    seed = answers(np.arange(rows))
    for number, week in enumerate(weeks):
        children = []
        for _ in range(CHILDREN):
            children.append(child := seed.copy())
            changed = np.flatnonzero(generator.random(rows) < CHANGED_SHARE)
            child[changed] = answers(changed)
        if number == gains_in:
            children[0][generator.random(rows) < GAIN / (1 - MEAN_SCORE)] = 100
        best = max([seed, *children], key=lambda scores: scores[week.validation].sum())
        yield week, seed, None if best is seed else best
        seed = best


def is_convincing(week: Week, seed: np.ndarray, best: np.ndarray | None, *, counts_looks: bool = True) -> bool:
    if best is None:
        return False
    gains = (best - seed)[week.test]
    # To save time, a lead of less than one standard error, on all tasks and on the fresh ones, is not submitted.
    if not any(part.sum() > part.std() * len(part) ** 0.5 for part in (gains, gains[: week.fresh]) if len(part)):
        return False
    before, after = ([[TRIALS[score] for score in scores[week.test]]] for scores in (seed, best))
    inherited = week.inherited_looks if counts_looks else 0
    case = Case(1, [Match("data", 1, before, after, week.fresh)], looks=inherited + 1, inherited_looks=inherited)
    return not objections(case)


def false_shares(
    weeks: Sequence[Week], chains: int, seed: int, *, is_binary: bool, counts_looks: bool = True
) -> tuple[float, float]:
    """Of chains, the first run included, and of the successors in which a child beat the seed on validation."""
    generator, ever, decisions = np.random.default_rng(seed), 0, []
    for _ in range(chains):
        runs = list(searches(weeks, generator, is_binary=is_binary))
        said = [is_convincing(*run, counts_looks=counts_looks) for run in runs]
        ever += any(said)
        decisions += [is_false for is_false, run in zip(said[1:], runs[1:], strict=True) if run[2] is not None]
    return ever / chains, sum(decisions) / len(decisions)


def power(weeks: Sequence[Week], successor: int, chains: int, seed: int, *, is_binary: bool) -> float:
    generator, until = np.random.default_rng(seed), weeks[: successor + 1]
    lasts = (list(searches(until, generator, is_binary=is_binary, gains_in=successor))[-1] for _ in range(chains))
    return sum(is_convincing(*run) for run in lasts) / chains


def main() -> None:
    print(f"{CHAINS:,} chains of {SUCCESSORS} successors. Power is for a gain of {GAIN}, in {CHAINS // 4} chains.")
    for size, added, cap in DESIGNS:
        weeks = asyncio.run(line_of(size, added, cap))
        for is_binary in (True, False):
            ever, each = false_shares(weeks, CHAINS, SEED, is_binary=is_binary)
            early, late = (power(weeks, n, CHAINS // 4, SEED + n, is_binary=is_binary) for n in (1, SUCCESSORS))
            data = f"{size} test rows, {added} more each time" + f", at most {cap}" * bool(cap)
            said = f"{ever:.1%} of chains, {each:.2%} of decisions"
            if not added:
                naive, _ = false_shares(weeks, CHAINS // 4, SEED, is_binary=is_binary, counts_looks=False)
                said += f" ({naive:.0%} of chains if looks were forgotten)"
            scores = "binary" if is_binary else "continuous"
            print(f"  {data}, {scores}: false in {said}; power {early:.0%} first, {late:.0%} last", flush=True)


if __name__ == "__main__":
    main()
