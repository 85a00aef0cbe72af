"""What a robot may be asked to do."""

from dataclasses import dataclass
from typing import Literal

GoalName = Literal["walk", "walkBack", "hop"]


@dataclass(frozen=True)
class Goal:
    description: str
    speeds: tuple[float, float]
    """The range of forward commands, in metres a second."""
    most_tilt_degrees: float
    fitness: Literal["speed", "height"]


GOALS: dict[GoalName, Goal] = {
    "walk": Goal("walk forward at the commanded speed", (0.2, 0.8), 10, "speed"),
    "walkBack": Goal("walk backward at the commanded speed", (-0.8, -0.2), 10, "speed"),
    "hop": Goal("jump as high as possible", (0, 0), 30, "height"),
}
