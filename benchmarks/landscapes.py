"""Made-up worlds for the search simulation: what an edit does to an agent's ability.

An agent solves a task with the chance sigmoid(ability - difficulty). It keeps most of its parent's luck on each task,
as a small edit leaves most answers alone.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass

SEED_ABILITY = -1.0
DIFFICULTY_SPREAD = 1.5
BROKEN_EDITS = 0.1

Traits = tuple[float, bool]
"""An ability, and whether the agent is a stepping stone."""


@dataclass(frozen=True)
class Landscape:
    edit: Callable[[Traits, random.Random], Traits]
    luck_kept: float


def smooth(parent: Traits, chance: random.Random) -> Traits:
    """Small steps either way, with fewer gains the better an agent is."""
    return parent[0] + chance.gauss(-0.05 - 0.1 * max(0, parent[0]), 0.25), False


def deceptive(parent: Traits, chance: random.Random) -> Traits:
    """Plain edits lead nowhere far. The large gains come only from agents that look worse than their parents."""
    ability, is_stone = parent
    if is_stone and chance.random() < 0.25:
        return ability + 1.2, False
    if not is_stone and chance.random() < 0.15:
        return ability - 0.4, True
    return ability + chance.gauss(-0.08, 0.1), is_stone and chance.random() < 0.5


def noisy(parent: Traits, chance: random.Random) -> Traits:
    """Nearly every edit does a little harm, and one in twenty is a real gain."""
    return parent[0] + (0.6 if chance.random() < 0.05 else chance.gauss(-0.15, 0.1)), False


LANDSCAPES = {"smooth": Landscape(smooth, 0.7), "deceptive": Landscape(deceptive, 0.7), "noisy": Landscape(noisy, 0.2)}
FLAT = Landscape(lambda parent, _: parent, 0.2)
"""Nothing ever improves."""
