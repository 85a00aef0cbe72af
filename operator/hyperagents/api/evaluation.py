"""The Evaluation kind: one agent scored on some tasks of one domain."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from hyperagents.api.base import PURPOSE_LABEL, ApiModel, ObjectName, Resource, ShortName, Split
from hyperagents.api.progress import JobProgress
from hyperagents.api.trial import OWN_ROUNDS, Answerer, Purpose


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

    @property
    def answerer(self) -> Answerer:
        return "ensemble" if self.ensemble else "task_agent"

    def answered_by(self, answerer: Answerer) -> "EvaluationSpec":
        return self.but(ensemble=answerer == "ensemble")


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


ScoreTable = dict[str, dict[Split, SplitScore]]
"""By domain and split."""


class EvaluationStatus(ApiModel):
    phase: Literal["Pending", "Running", "Succeeded", "Unscored"] = "Pending"
    """`Unscored` means that its Jobs kept dying, or that the agent does not import."""
    message: str = ""
    """What it is waiting for."""
    splits: dict[Split, SplitScore] = {}
    """Results by split, from the Jobs that have finished."""
    shards: list[JobProgress] = []
    """The operator's own bookkeeping, one entry for each Job."""
    broken: bool = False
    """Whether the agent does not import in the domain's sandbox."""
    revision: int = 0
    """The run's `prepared.revision` that these results are for."""

    @property
    def is_over(self) -> bool:
        return self.phase in ("Succeeded", "Unscored")


class Evaluation(Resource):
    """Scores one agent on one domain. Apply one yourself to score any archived agent afresh."""

    plural: ClassVar[str] = "evaluations"

    kind: Literal["Evaluation"] = "Evaluation"
    spec: EvaluationSpec
    status: EvaluationStatus = EvaluationStatus()

    @property
    def purpose(self) -> Purpose:
        if not self.owner_uid:
            return "evaluation"
        # Those that a run of archive format 1 made have no label.
        stated = self.metadata.labels.get(PURPOSE_LABEL, "verdict" if "test" in self.spec.splits else "search")
        return "verdict" if stated == "verdict" else "search"

    @property
    def round(self) -> str:
        """Stored trials of the same round are reused."""
        return self.metadata.uid if self.purpose == "evaluation" else OWN_ROUNDS[self.spec.answerer]
