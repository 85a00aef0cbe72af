"""How often the verdict calls no gain `Improved`, and how often it finds a real one. A seeded simulation."""

import random
from collections.abc import Callable, Sequence
from statistics import fmean, variance

from scipy.special import stdtrit

from hyperagents.verdict.interval import Paired, interval
from hyperagents.verdict.units import by_unit, units_of

Draw = Callable[[random.Random], tuple[float, float]]
"""The seed's score on a task, and the child's."""
Design = Callable[[Draw, int, random.Random], list[Paired]]
SIZES = (5, 6, 10, 20, 50, 100, 300, 1000)
RUNS = 2000


def binary(wins: float, losses: float) -> Draw:
    def draw(generator: random.Random) -> tuple[float, float]:
        chance = generator.random()
        return (0, 1) if chance < wins else (1, 0) if chance < wins + losses else (1, 1)

    return draw


def rare_loss(seed: float, once_in: int) -> Draw:
    """The child is a little better nearly always, and now and then scores 0."""
    return lambda generator: (seed, 0 if generator.random() < 1 / once_in else seed * once_in / (once_in - 1))


# In each, the child's true mean is the seed's.
SCORES: dict[str, Draw] = {
    "binary, close": binary(0.05, 0.05),
    "binary, noisy": binary(0.25, 0.25),
    "continuous": lambda generator: (generator.betavariate(2, 2), generator.betavariate(2, 2)),
    "skewed": lambda generator: (0.8, generator.betavariate(0.8, 0.2)),
    "a loss in 10": rare_loss(0.45, 10),
    "a loss in 50": rare_loss(0.98, 50),
}


def _paired(rows: Sequence[Sequence[tuple[float, float]]], groups: Sequence[int], weight: float = 1) -> Paired:
    """`rows` are by repeat, and then by task."""
    units = units_of([[group] for group in groups])
    seed, best = (by_unit([[pair[side] for pair in each] for each in rows], units) for side in (0, 1))
    return Paired(seed, best, weight)


def plain(draw: Draw, tasks: int, generator: random.Random, weight: float = 1) -> list[Paired]:
    return [_paired([[draw(generator) for _ in range(tasks)]], range(tasks), weight)]


def copies(draw: Draw, tasks: int, generator: random.Random) -> list[Paired]:
    distinct = [draw(generator) for _ in range(tasks // 5 + 1)]
    return [_paired([[distinct[task // 5] for task in range(tasks)]], [task // 5 for task in range(tasks)])]


def groups(draw: Draw, tasks: int, generator: random.Random) -> list[Paired]:
    """Of unequal sizes. Four tasks in five go as their group does."""
    homes = [int(tasks / 3 * generator.random() ** 2) for _ in range(tasks)]
    shared = {home: draw(generator) for home in homes}
    return [_paired([[shared[home] if generator.random() < 0.8 else draw(generator) for home in homes]], homes)]


def repeats(draw: Draw, tasks: int, generator: random.Random) -> list[Paired]:
    """Four tries in five go as their task usually does."""
    usual = [draw(generator) for _ in range(tasks)]
    rows = [[each if generator.random() < 0.8 else draw(generator) for each in usual] for _ in range(3)]
    return [_paired(rows, range(tasks))]


def domains(draw: Draw, tasks: int, generator: random.Random) -> list[Paired]:
    """The heaviest has the fewest tasks."""
    parts = ((tasks // 5, 5), (tasks // 5 * 2, 1), (tasks - tasks // 5 * 3, 1))
    return [each for size, weight in parts for each in plain(draw, size, generator, weight)]


DESIGNS: dict[str, Design] = {each.__name__: each for each in (plain, copies, groups, repeats, domains)}


def is_improved(pairs: Sequence[Paired]) -> bool:
    return interval(pairs)[0] > 0


def is_improved_by_student(pairs: Sequence[Paired]) -> bool:
    """The baseline for power, as in release 0.1.0: Student's interval, with a win and a loss added."""
    sample = [*pairs[0].differences, 1, -1]
    return bool(fmean(sample) > stdtrit(len(sample) - 1, 0.975) * (variance(sample) / len(sample)) ** 0.5)


def share_improved(
    draw: Draw, design: Design, tasks: int, runs: int, judge: Callable[[Sequence[Paired]], bool] = is_improved
) -> float:
    generator = random.Random(tasks)
    return sum(judge(design(draw, tasks, generator)) for _ in range(runs)) / runs


def main() -> None:
    print(f"False Improved, in {RUNS:,} runs a cell (a quarter of that from 300 tasks), at {SIZES} tasks:")
    for scores, draw in SCORES.items():
        for name, design in DESIGNS.items():
            shares = (share_improved(draw, design, size, RUNS if size < 300 else RUNS // 4) for size in SIZES)
            print(f"  {scores:<14} {name:<8}", *(f"{share:6.1%}" for share in shares))
    print("Power on binary scores, and in brackets that of Student's interval:")
    for wins, losses in ((0.1, 0), (0.1, 0.05), (0.15, 0.05), (0.25, 0.05), (0.25, 0.15), (0.4, 0.2)):
        cells = [
            [
                share_improved(binary(wins, losses), plain, size, RUNS, by)
                for by in (is_improved, is_improved_by_student)
            ]
            for size in (50, 100, 300)
        ]
        said = (
            f"{size} tasks {ours:6.1%} ({theirs:6.1%})"
            for size, (ours, theirs) in zip((50, 100, 300), cells, strict=True)
        )
        print(f"  wins {wins:.2f}, loses {losses:.2f}:", *said, sep="  ")


if __name__ == "__main__":
    main()
