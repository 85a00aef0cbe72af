"""Which agent becomes the next parent (arXiv 2603.19461, appendix A.2)."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

SHARPNESS = 10
LEADERS = 3


@dataclass(frozen=True)
class Candidate:
    index: int
    score: float
    children: int


def probabilities(candidates: Sequence[Candidate]) -> list[float]:
    """A sigmoid of the score around the leaders' mean, divided by one more than the number of children."""
    midpoint = fmean(sorted(candidate.score for candidate in candidates)[-LEADERS:])
    weights = [1 / (1 + math.exp(-SHARPNESS * (c.score - midpoint))) / (1 + c.children) for c in candidates]
    total = sum(weights)
    return [weight / total for weight in weights]


def draw_parent(candidates: Sequence[Candidate], random_seed: int, child: int) -> int:
    generator = random.Random(f"{random_seed}/{child}")
    return generator.choices(candidates, probabilities(candidates))[0].index


def best(candidates: Sequence[Candidate]) -> Candidate:
    return max(candidates, key=lambda candidate: (candidate.score, -candidate.index))
