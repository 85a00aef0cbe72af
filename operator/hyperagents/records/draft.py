"""A draft: files that an editor tried on train tasks before it settled, and what came of that."""

from statistics import fmean

from hyperagents.api.base import ApiModel, Json
from hyperagents.api.evaluation import EvaluationSpec
from hyperagents.api.spend import Spend

Positions = dict[str, list[int]]
"""Train tasks by domain, each by its position in the split."""
NO_ROOM = "the run had no room to start its trials"


class TriedTask(ApiModel):
    domain: str
    id: str
    inputs: dict[str, str] = {}
    """Shortened, and without those that all the draft's tasks share."""
    score: float
    parent_score: float | None = None
    """None if the parent has no trial on the task."""
    answer: str = ""
    label: str | None = None
    feedback: str = ""
    conversation: Json | None = None
    """If the trial was one: its scenario, turns and final state, shortened."""
    pasted: bool = False
    """Whether the task's text is in the draft's files. Such a task shows no gain, so it counts in no figure."""


class DraftResult(ApiModel):
    tasks: list[TriedTask] = []
    gain: float | None = None
    """The estimated change of score over all the parent's train trials. None if the editor named tasks."""
    spend: Spend = Spend()
    problem: str | None = None
    """Why the draft does not work, or why some of its tasks have no result."""
    is_partial: bool = False
    """Whether tasks are missing by no fault of the draft's, so that asking again may score them."""
    dropped: str | None = None
    """The changed files that were not tried, since an edit may not change them."""

    @property
    def counted(self) -> list[TriedTask]:
        return [task for task in self.tasks if not task.pasted]

    @property
    def score(self) -> float | None:
        """0 if all its tasks are pasted."""
        return fmean([task.score for task in self.counted] or [0]) if self.tasks else None

    @property
    def parent_score(self) -> float | None:
        """On the same tasks as `score`, so None if the parent lacks any of them."""
        known = [task.parent_score for task in self.counted if task.parent_score is not None]
        return fmean(known) if known and len(known) == len(self.counted) else None

    @property
    def fixed(self) -> list[TriedTask]:
        return [task for task in self.counted if task.parent_score is not None and task.score > task.parent_score]

    @property
    def broke(self) -> list[TriedTask]:
        return [task for task in self.counted if task.parent_score is not None and task.score < task.parent_score]


class Draft(ApiModel):
    """It is stored before its trials begin, and again with its result."""

    number: int
    """It counts from 1 in each edit."""
    commit: str
    """A child of the parent's commit. Drafts with the same files share it, and so do their trials."""
    files: str
    """A digest of the files that its trials get."""
    asked: str
    """Stands for the number and the ids of tasks that the editor asked for."""
    positions: Positions
    new: Positions
    """The tasks that no earlier draft of the edit has run with these files."""
    trials: int
    """What it takes of `search.drafts.trials`."""
    result: DraftResult | None = None
    is_kept: bool = False
    """Whether the edit settled on these files."""


class DraftRequest(ApiModel):
    """The Evaluations that an edit's worker is waiting for. The driver ends one that is no longer listed."""

    evaluations: dict[str, EvaluationSpec] = {}
    """By name."""
