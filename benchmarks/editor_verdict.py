"""How often `eval --editor` claims a difference between equal editors, and how often it finds a real one.

A seeded simulation. Scores are 0 or 1, and the seed solves half of the tasks. A child that works fixes a share of the
seed's failures, or breaks a share of its successes. A tenth of all trials are coin flips, the seed's too.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from hyperagents.verdict.editor_interval import editor_interval
from hyperagents.verdict.interval import Paired

Floats = NDArray[np.float64]
CHILDREN, TASKS, RUNS = (3, 5, 10, 15, 25, 50), (10, 50, 200), 2000
COIN_FLIPS = 0.1
MOST_GAIN = (1 - COIN_FLIPS) / 2


@dataclass(frozen=True)
class Editor:
    works: float
    """The share of its children that are neither broken nor unchanged."""
    gains: Callable[[Generator, int], Floats]
    """The true gains of that many children that work."""
    has_favourites: bool = False
    """Whether its children all change the same tasks first, so that the draw of tasks matters most."""


def around(mean: float, spread: float) -> Callable[[Generator, int], Floats]:
    return lambda generator, count: generator.normal(mean, spread, count)


def sometimes(share: float, gain: float, otherwise: float) -> Callable[[Generator, int], Floats]:
    return lambda generator, count: np.where(generator.random(count) < share, gain, otherwise)


def with_tail(start: float, mean: float) -> Callable[[Generator, int], Floats]:
    """Most gains are near `start`. They differ from it by `mean` on average, and by MOST_GAIN at most."""
    most = np.copysign(MOST_GAIN, mean)
    return lambda generator, count: start + most * generator.beta(1, most / mean - 1, count)


def usual(mean: float) -> Editor:
    """Its children gain `mean` on average. One in five is broken or unchanged."""
    return Editor(0.8, around(mean / 0.8, 0.05))


HARMLESS, STEADY, RARE_WIN = Editor(1, around(0, 0.01)), Editor(1, around(0.04, 0.01)), Editor(0.1, around(0.4, 0.02))
SAME: dict[str, Editor] = {
    "usual": usual(0.05),
    "widely spread": Editor(1, around(0.05, 0.15)),
    "skewed": Editor(0.8, lambda generator, count: generator.exponential(0.08, count)),
    "half fail": Editor(0.5, around(0.3, 0.01)),
    "mostly fail": RARE_WIN,
    "rare disaster": Editor(1, sometimes(0.1, -0.45, otherwise=0.05)),
}
# Each pair has the same true mean gain. The interval was tuned on these, so they give no figure.
TUNING = {name: (editor, editor) for name, editor in SAME.items()} | {
    "steady, mostly fail": (STEADY, RARE_WIN),
    "harmless, always fail": (HARMLESS, Editor(0, around(0, 0))),
    "harmless, rare disaster": (HARMLESS, SAME["rare disaster"]),
    "fix other tasks": (Editor(1, around(0.2, 0.01), has_favourites=True),) * 2,
    "small gains": (Editor(0.95, around(0.02, 0.02)),) * 2,
    "mostly harmful": (Editor(0.9, around(-0.04, 0.06)),) * 2,
    "win or lose": (Editor(0.9, sometimes(0.4, -0.15, otherwise=0.15)),) * 2,
    "careful, bold": (Editor(0.9, around(0.05, 0.02)), Editor(0.6, around(0.075, 0.1))),
    "keeps only wins, blind": (Editor(0.4, around(0.1, 0.03)), Editor(1, around(0.04, 0.08))),
    "steady, long tail": (Editor(1, around(0.03, 0.01)), Editor(0.3, with_tail(0, 0.1))),
    "opposite tails": (Editor(1, with_tail(0, 0.05)), Editor(1, with_tail(0.1, -0.05))),
    "steady, breaks the format": (Editor(1, around(0.075, 0.02)), Editor(1, sometimes(0.05, -0.4, otherwise=0.1))),
    "steady, breakthrough": (Editor(1, around(0.04, 0.02)), Editor(1, sometimes(0.05, 0.42, otherwise=0.02))),
    "one fix, varied fixes": (Editor(0.9, around(0.1, 0.02), has_favourites=True), Editor(0.9, around(0.1, 0.05))),
}
# These were written down once the interval was fixed. If they lead to a change, move them to TUNING and write new ones.
EQUAL = {
    "modest and noisy": (Editor(0.85, around(0.03, 0.08)),) * 2,
    "rarely works": (Editor(0.25, around(0.08, 0.04)),) * 2,
    "two strategies": (Editor(0.9, sometimes(0.3, 0.25, otherwise=0.02)),) * 2,
    "a small fix each": (Editor(0.9, around(0.05, 0.01), has_favourites=True),) * 2,
    "small fix, varied fixes": (Editor(1, around(0.05, 0.01), has_favourites=True), Editor(1, around(0.05, 0.03))),
    "large fix, varied fixes": (Editor(0.7, around(0.25, 0.03), has_favourites=True), Editor(1, around(0.175, 0.05))),
    "one harm, varied harms": (Editor(1, around(-0.08, 0.02), has_favourites=True), Editor(1, around(-0.08, 0.04))),
    "idle, hit and miss": (Editor(0.2, around(0, 0.02)), Editor(1, sometimes(0.25, -0.24, otherwise=0.08))),
    "steady, often overfits": (Editor(1, around(0.06, 0.02)), Editor(1, sometimes(0.15, -0.28, otherwise=0.12))),
    "usual, seldom wins": (usual(0.045), Editor(0.15, around(0.3, 0.05))),
}


def _children(editor: Editor, children: int, solved: NDArray[np.bool_], seed: Floats, generator: Generator) -> Floats:
    """Each child's measured gain on each task."""
    works = generator.random((children, 1)) < editor.works
    gains = editor.gains(generator, children)[:, None] / (1 - COIN_FLIPS)
    is_changed = generator.random((1 if editor.has_favourites else children, len(solved))) < 2 * abs(gains)
    return np.asarray(works * (_measured(np.where(is_changed, gains > 0, solved), generator) - seed))


def _measured(solved: NDArray[np.bool_], generator: Generator) -> Floats:
    chance = generator.random(solved.shape)
    return np.where(chance < COIN_FLIPS, chance < COIN_FLIPS / 2, solved).astype(float)


def claims(ours: Editor, seeds: Editor, children: int, tasks: int, runs: int) -> tuple[float, float]:
    """The shares of runs in which `ours` is called better, and worse."""
    generator, better, worse = np.random.default_rng([children, tasks]), 0, 0
    for _ in range(runs):
        solved = generator.random(tasks) < 0.5
        seed = _measured(solved, generator)
        first, second = (_children(editor, children, solved, seed, generator) for editor in (ours, seeds))
        paired = Paired(second.mean(axis=0).tolist(), first.mean(axis=0).tolist())
        low, high = editor_interval(first.mean(axis=1).tolist(), second.mean(axis=1).tolist(), [paired])
        better, worse = better + (low > 0), worse + (high < 0)
    return better / runs, worse / runs


def print_false_claims(pairs: Mapping[str, tuple[Editor, Editor]]) -> None:
    for name, (ours, seeds) in pairs.items():
        for tasks in TASKS:
            shares = [sum(claims(ours, seeds, children, tasks, RUNS)) for children in CHILDREN]
            print(f"  {name:<25} {tasks:>3} tasks", *(f"{share:6.1%}" for share in shares))


def main() -> None:
    print(f"A difference claimed between equal editors, in {RUNS:,} runs a cell, with {CHILDREN} children each:")
    print_false_claims(EQUAL)
    print("The same for the tuning pairs:")
    print_false_claims(TUNING)
    print("The better editor found, where the seed's children gain 0.02:")
    for lead in (0.05, 0.1, 0.2):
        for tasks in TASKS[1:]:
            shares = [claims(usual(0.02 + lead), usual(0.02), children, tasks, RUNS)[0] for children in CHILDREN]
            print(f"  it leads by {lead:<13} {tasks:>3} tasks", *(f"{share:6.1%}" for share in shares))


if __name__ == "__main__":
    main()
