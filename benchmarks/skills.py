"""Made-up worlds with structure: tasks need skills, and an edit that helps one skill may hurt another.

An agent's chance on a task is the product of its levels in the skills that the task needs. It keeps most of its
parent's luck on each task, as a small edit leaves most answers alone. Every search gets this one proposer.
"""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

TASKS = 100
"""In train, and as many in validation."""
UNSEEN_TASKS = 500
TASK_TOKENS = 1_000
EDIT_TOKENS = 3_000
"""To read the agent and write it again. Each trial that the proposer is shown costs what the trial did."""
HIGHEST_LEVEL = 0.98


@dataclass(frozen=True)
class Landscape:
    skills: int
    skew: float
    """How much commoner some skills are than others: the n-th is needed in proportion to 1 / n ** skew."""
    helps: float
    """The chance that an edit raises the skill that it aims at."""
    hurts: float
    """The chance that it lowers another."""
    luck_kept: float


LANDSCAPES = {
    "separate": Landscape(skills=12, skew=0, helps=0.6, hurts=0.2, luck_kept=0.9),
    "entangled": Landscape(skills=12, skew=0, helps=0.5, hurts=0.8, luck_kept=0.9),
    "long tail": Landscape(skills=40, skew=1, helps=0.4, hurts=0.5, luck_kept=0.6),
}


@dataclass(frozen=True)
class Made:
    levels: tuple[float, ...]
    luck: tuple[float, ...]


class World:
    """Tasks 0 to 99 are train, and 100 to 199 validation. It counts the tokens, as a server would."""

    def __init__(self, landscape: Landscape, seed: int, edit_tokens: int = EDIT_TOKENS) -> None:
        self.landscape, self.edit_tokens, self.tokens = landscape, edit_tokens, 0
        chance = self._chance = random.Random(seed)
        skills = range(landscape.skills)
        self._weights = [1 / (skill + 1) ** landscape.skew for skill in skills]
        self._needs = [
            set(chance.choices(skills, self._weights, k=chance.randint(1, 3))) for _ in range(2 * TASKS + UNSEEN_TASKS)
        ]
        levels = tuple(chance.uniform(0.25, 0.9) for _ in skills)
        self.seed = Made(levels, tuple(chance.random() for _ in range(2 * TASKS)))

    def quality(self, agent: Made) -> float:
        """Its expected score on tasks that no search has seen."""
        return fmean(self._odds(agent, task) for task in range(2 * TASKS, len(self._needs)))

    def trial(self, agent: Made, task: int) -> float:
        self.tokens += TASK_TOKENS
        return self._score(agent, task)

    def edit(self, parent: Made, shown: Sequence[int]) -> Made:
        """Aims at a skill that the failed ones among the shown tasks need, and likelier at a weak one."""
        self.tokens += self.edit_tokens + TASK_TOKENS * len(shown)
        chance, levels = self._chance, list(parent.levels)
        needed = [skill for task in shown if not self._score(parent, task) for skill in sorted(self._needs[task])]
        if needed and chance.random() < self.landscape.helps:
            (aim,) = chance.choices(needed, [1 - levels[skill] for skill in needed])
            levels[aim] += (HIGHEST_LEVEL - levels[aim]) * chance.uniform(0.4, 1)
        if chance.random() < self.landscape.hurts:
            (other,) = chance.choices(range(len(levels)), self._weights)
            levels[other] *= chance.uniform(0.6, 1)
        return self._child(levels, parent)

    def _child(self, levels: Sequence[float], parent: Made) -> Made:
        draw, kept = self._chance.random, self.landscape.luck_kept
        return Made(tuple(levels), tuple(each if draw() < kept else draw() for each in parent.luck))

    def _odds(self, agent: Made, task: int) -> float:
        return math.prod(agent.levels[skill] for skill in self._needs[task])

    def _score(self, agent: Made, task: int) -> float:
        return float(agent.luck[task] < self._odds(agent, task))
