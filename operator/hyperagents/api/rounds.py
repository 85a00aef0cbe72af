"""Why trials are run, and where they are kept."""

from dataclasses import dataclass, replace
from typing import Literal

from hyperagents.api.base import Split

Purpose = Literal["search", "verdict", "control", "evaluation"]
Answerer = Literal["task_agent", "ensemble"]
"""The module of an agent that answers."""
OWN_ROUNDS: dict[Answerer, str] = {"task_agent": "search", "ensemble": "ensemble"}
"""The rounds of a run's own trials. Each control has a round of its own, and so has each Evaluation of a user's."""
SCREEN_ROUND = "screen"
"""That of the few train tasks at which edits aim."""


@dataclass(frozen=True)
class Series:
    """One agent's trials on one split, in one round. A trial is known by its task's position in the split."""

    commit: str
    round: str
    domain: str
    split: Split
    repeat: int = 0

    @property
    def path(self) -> str:
        round = f"{self.round}.{self.repeat}" if self.repeat else self.round
        return f"{self.commit}/{round}/{self.domain}/{self.split}"

    def repeated(self, repeats: int) -> list["Series"]:
        return [replace(self, repeat=repeat) for repeat in range(repeats)]
