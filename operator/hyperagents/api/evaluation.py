"""The Evaluation kind: one agent scored on some tasks of one domain."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from hyperagents.api.base import ApiModel, ObjectName, Resource, ShortName, Split
from hyperagents.api.progress import JobProgress


class Window(ApiModel):
    offset: Annotated[int, Field(ge=0)] = 0
    """Tasks to pass over, in each split."""
    count: Annotated[int, Field(ge=1)] | None = None
    """Tasks to score, in each split. Without it, all the rest."""

    def positions(self, size: int) -> range:
        return range(size)[self.offset :][: self.count]


class EvaluationSpec(ApiModel):
    run: ObjectName
    """The run's name."""
    generation: Annotated[int, Field(ge=0)]
    """The agent's index."""
    domain: ShortName
    """One of the run's domains."""
    splits: Annotated[list[Split], Field(min_length=1, max_length=3)]
    """The splits to score. Scoring `test` raises the run's `testLooks`."""
    tasks: Window | None = None
    """A part of each split. Without it, all."""
    ensemble: bool = False
    """Scores the agent's ensemble in place of its task agent."""


class SplitScore(ApiModel):
    score: float | None = None
    """The mean over the tasks scored."""
    scored: int = 0
    """Tasks scored."""
    total: int = 0
    """Tasks asked for."""
    invalid: int = 0
    """Tasks on which the agent crashed, timed out or gave no usable answer."""

    @property
    def points(self) -> float:
        return (self.score or 0) * self.scored

    def __add__(self, other: "SplitScore") -> "SplitScore":
        scored = self.scored + other.scored
        return SplitScore(
            score=round((self.points + other.points) / scored, 12) if scored else None,
            scored=scored,
            total=self.total + other.total,
            invalid=self.invalid + other.invalid,
        )


class EvaluationStatus(ApiModel):
    phase: Literal["Pending", "Running", "Succeeded", "Unscored"] = "Pending"
    """`Unscored` means that outages used up its attempts."""
    message: str = ""
    """What it is waiting for."""
    splits: dict[Split, SplitScore] = {}
    """Results by split, from the Jobs that have finished."""
    shards: list[JobProgress] = []
    """The operator's own bookkeeping, one entry for each Job."""

    @property
    def is_over(self) -> bool:
        return self.phase in ("Succeeded", "Unscored")


class Evaluation(Resource):
    """Scores one agent on one domain. Apply one yourself to score any archived agent afresh."""

    plural: ClassVar[str] = "evaluations"

    kind: Literal["Evaluation"] = "Evaluation"
    spec: EvaluationSpec
    status: EvaluationStatus = EvaluationStatus()
