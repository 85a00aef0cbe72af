"""Which agent becomes the next parent (arXiv 2603.19461, appendix A.2)."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from hyperagents.api.search import SelectionType

SHARPNESS = 10
LEADERS = 3
CUBIC_SCALE = 8
BOUND_DEVIATIONS = 1.645


@dataclass(frozen=True)
class Candidate:
    index: int
    score: float
    children: int = 0
    """Its children that work, and those in flight."""
    failed_children: int = 0
    parent: int | None = None
    tasks: float = 1
    """The number of tasks behind its score."""
    inherits_from: int | None = None
    """The ancestor whose trials it has, if it changed only the editor."""


def probabilities(candidates: Sequence[Candidate], type: SelectionType) -> list[float]:
    weights = _weights(candidates, type)
    total = sum(weights)
    return [weight / total if total else 1 / len(weights) for weight in weights]


def _weights(candidates: Sequence[Candidate], type: SelectionType) -> list[float]:
    if type == "Random":
        return [1.0] * len(candidates)
    if type == "Seed":
        return [float(candidate.index == 0) for candidate in candidates]
    if type in ("Best", "Latest"):
        chosen = best(candidates) if type == "Best" else max(candidates, key=lambda candidate: candidate.index)
        return [float(candidate is chosen) for candidate in candidates]
    midpoint = fmean(sorted(candidate.score for candidate in candidates)[-LEADERS:])
    return [_child_penalty(c, type) / (1 + math.exp(-SHARPNESS * (c.score - midpoint))) for c in candidates]


def _child_penalty(candidate: Candidate, type: SelectionType) -> float:
    """The factor by which an agent's children lower its weight. `Agent` falls back on the paper's rule."""
    if type == "ScoreProportional":
        return 1
    if type == "ScoreChildCubic":
        return math.exp(-(((candidate.children + candidate.failed_children) / CUBIC_SCALE) ** 3))
    return 1 / (1 + candidate.children)


def generator(random_seed: int, child: int) -> random.Random:
    return random.Random(f"{random_seed}/{child}")


def draw_parent(candidates: Sequence[Candidate], type: SelectionType, random_seed: int, child: int) -> int:
    return generator(random_seed, child).choices(candidates, probabilities(candidates, type))[0].index


def best(candidates: Sequence[Candidate], *, cautious: bool = False) -> Candidate:
    return max(candidates, key=lambda each: merit(each, cautious=cautious))


def merit(candidate: Candidate, *, cautious: bool) -> tuple[float, int, int]:
    """A sort key. With `cautious` it is a lower bound, since a high score on few tasks is often just luck.

    A tie goes to the earliest task agent, and among the agents that share it, to the one with the newest editor.
    """
    task_agent = candidate.index if candidate.inherits_from is None else candidate.inherits_from
    return lower_bound(candidate) if cautious else candidate.score, -task_agent, candidate.index


def is_ahead(candidate: Candidate, other: Candidate) -> bool:
    return lower_bound(candidate) > lower_bound(other)


def is_hopeless(score: float, tasks: float, score_to_beat: float) -> bool:
    return upper_bound(score, tasks) < score_to_beat


def lower_bound(candidate: Candidate) -> float:
    return _bound(candidate.score, candidate.tasks, BOUND_DEVIATIONS)


def upper_bound(score: float, tasks: float) -> float:
    return _bound(score, tasks, -BOUND_DEVIATIONS)


def _bound(score: float, tasks: float, z: float) -> float:
    """Wilson's one-sided 95% bound."""
    margin = z * math.sqrt(score * (1 - score) / tasks + (z / tasks) ** 2 / 4)
    return round((score + z**2 / tasks / 2 - margin) / (1 + z**2 / tasks), 9)
