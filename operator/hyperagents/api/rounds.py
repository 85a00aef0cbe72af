"""Why trials are run, and where they are kept."""

from dataclasses import dataclass, replace
from typing import Literal

from hyperagents.api.base import Split

OwnPurpose = Literal["search", "verdict", "control", "draft"]
"""Why a run itself scores an agent, or the files that an editor is trying."""
Purpose = Literal[OwnPurpose, "evaluation"]
"""`evaluation` means that a user asked for the trials."""
Answerer = Literal["task_agent", "ensemble"]
"""The module of an agent that answers tasks."""


@dataclass(frozen=True)
class Round:
    """A group of trials, and who answers in them. An agent's stored trial is reused only within its round."""

    name: str
    """Part of each trial's key in the archive."""
    answerer: Answerer = "task_agent"
    control: str | None = None
    """The name of the control that answers in place of the agent, if one does."""
    evaluation: str | None = None
    """The name of the user's Evaluation, if the round belongs to one."""

    @property
    def has_members(self) -> bool:
        """Whether the answers are made from other agents' predictions."""
        return self.answerer == "ensemble"


# The search and the verdict share these two rounds, since they score different splits.
TASK_AGENT = Round("search")
ENSEMBLE = Round("ensemble", "ensemble")
SCREENING = Round("screen")
"""The few train tasks that an edit aims at."""
DRAFT = Round("draft")
"""The train tasks on which an editor tries its files. They count in no agent's score."""


@dataclass(frozen=True)
class Series:
    """One agent's trials on one split, in one round. A trial is identified by its task's position in the split."""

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
