"""What the worker tells a training or a measurement, and the files that they exchange. Standard library only."""

from dataclasses import dataclass
from itertools import pairwise

REWARD_FILE = "reward.py"
WEIGHTS_FILE = "policy.safetensors"
FITNESS_FILE = "fitness.json"
LOG_FILE = "training.log"
OBSERVATIONS, ACTIONS = 45, 12


@dataclass(frozen=True)
class Settings:
    device: str
    seed: int
    robots: int
    iterations: int
    hidden_layers: list[int]
    measure_steps: int
    speeds: tuple[float, float]
    most_tilt_degrees: float
    fitness: str


def layer_sizes(hidden_layers: list[int], outputs: int = ACTIONS) -> list[tuple[int, int]]:
    """The inputs and outputs of each layer."""
    return list(pairwise([OBSERVATIONS, *hidden_layers, outputs]))
