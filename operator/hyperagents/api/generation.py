"""The Generation kind: one agent of a run."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from hyperagents.api.base import ApiModel, ObjectName, Resource
from hyperagents.api.evaluation import ScoreTable
from hyperagents.api.inheritance import Origin
from hyperagents.api.progress import JobProgress
from hyperagents.api.rounds import ENSEMBLE, TASK_AGENT, Round
from hyperagents.api.spend import Spend

Outcome = Literal["Scored", "StoppedEarly", "NoGain", "NoChange", "Broken", "Unscored"]


class GenerationSpec(ApiModel):
    run: ObjectName
    """The run's name."""
    index: Annotated[int, Field(ge=0)]
    """0 is the seed."""
    parent: Annotated[int, Field(ge=0)] | None = None
    """The parent's index. The seed has none."""
    selector: Annotated[int, Field(ge=0)] | None = None
    """The agent whose `select_next_parent.py` chose the parent, if one did."""
    editor_from: Annotated[int, Field(ge=0)] | None = None
    """The agent whose editor makes it, if `search.editorSelection` chose another version than the parent's."""
    added: str | None = None
    """The agent's name in `steering.add`, if a person made it."""
    added_commit: str | None = None
    """The archived commit with the files that the person gave."""
    inherited: Origin | None = None
    """Which agent it was in the run that this run continues. No edit of this run made it."""
    number: int | None = None
    """In a successor, its index counted from the start of the line of runs. It chooses the tasks to aim at."""


class Screen(ApiModel):
    doublings: int = 0
    """How many times the number of tasks was doubled because the parent got them all right."""
    tasks: int = 0
    """The number of tasks. It is 0 until the parent has been evaluated on them."""
    parent: float | None = None
    """The parent's score on these tasks."""
    child: float | None = None
    """The child's score on these tasks."""
    surveyed: int | None = None
    """On how many train tasks of each domain the parent was scored, to find failures for the editor."""
    failed: int | None = None
    """How many of those tasks the parent failed."""


class GenerationStatus(ApiModel):
    phase: Literal["Pending", "Editing", "Evaluating", "Done"] = "Pending"
    """How far the agent has come."""
    outcome: Outcome | None = None
    """How it ended. Only `Scored` and `StoppedEarly` agents become parents."""
    message: str = ""
    """The reason for its outcome, or what it is waiting for."""
    score: float | None = None
    """The mean of its own trials on validation, or on train where a domain has none. A link of a `Chain` has none."""
    score_basis: str | None = None
    """`measured on 60 tasks`, or `estimated from 10 of 60 tasks` if it was not evaluated on them all."""
    ranked_by: float | None = None
    """The figure that the search ranks it by. It is not a measurement: tasks skipped at a gate count as 0."""
    commit: str | None = None
    """Its git commit in the archive."""
    tree: str | None = None
    """That commit's tree. An agent with the files of an earlier one reuses its results."""
    task_files: str | None = None
    """A digest of its files outside `agent.editorPaths`. Agents with the same digest reuse each other's results."""
    editor: str | None = None
    """The version of the editor that it has: a digest of its files in `agent.editorPaths`."""
    made_by: str | None = None
    """The version of the editor that made it."""
    inherits_from: int | None = None
    """If its edit changed only the editor, the ancestor that last changed the task agent. It has that one's trials."""
    changed_meta_agent: bool | None = None
    """Whether its edit touched `meta_agent.py` (under DGM `coding_agent.py`), its imports, or `metaCommand`'s files."""
    dropped: str | None = None
    """The changes of its edit that were dropped because they are outside `agent.editablePaths`."""
    hinted: bool | None = None
    """Whether its edit was given a person's hints."""
    summary: str | None = None
    """The meta agent's last message about the edit, shortened."""
    left_notes: bool | None = None
    """Whether its edit left notes for later editors."""
    screen: Screen | None = None
    """With `search.screening`, the results on the tasks that its edit aimed at."""
    stages: int = 0
    """Stages finished."""
    domains: ScoreTable = {}
    """Raw scores by domain and split."""
    members: list[int] | None = None
    """The agents whose predictions its ensemble gets."""
    ensemble: ScoreTable = {}
    """Its ensemble's scores, if the run scores both the task agent and the ensemble. The better of the two counts."""
    spend: Spend = Spend()
    """What its edit and its finished stages cost. A Job that was killed is counted only in the run's spend."""
    finished_at: datetime | None = None
    """When it got its outcome."""
    revision: int = 0
    """The run's `prepared.revision` that its scores are for."""
    edit: JobProgress = JobProgress()

    @property
    def rank(self) -> float | None:
        """None for an agent that cannot be a parent. Up to release 0.2.0 it was stored as `score`."""
        return self.score if self.ranked_by is None else self.ranked_by

    @property
    def changed_only_editor(self) -> bool:
        return self.inherits_from is not None

    @property
    def is_estimated(self) -> bool:
        return (self.score_basis or "").startswith("estimated")

    def tables(self, staged: Round = TASK_AGENT) -> dict[Round, ScoreTable]:
        """Its scores by round. `staged` is the round in which the run scores stages."""
        return {staged: self.domains} if staged == ENSEMBLE else {staged: self.domains, ENSEMBLE: self.ensemble}

    def without_scores(self) -> "GenerationStatus":
        """Keeps the edit and the choices made so far, so that scoring the agent again finds its stored answers."""
        return GenerationStatus(
            phase="Evaluating",
            commit=self.commit,
            tree=self.tree,
            task_files=self.task_files,
            editor=self.editor,
            made_by=self.made_by,
            inherits_from=self.inherits_from,
            changed_meta_agent=self.changed_meta_agent,
            dropped=self.dropped,
            hinted=self.hinted,
            summary=self.summary,
            left_notes=self.left_notes,
            screen=self.screen and Screen(doublings=self.screen.doublings),
            members=self.members,
            spend=self.edit.spend,
            edit=self.edit,
        )


class Generation(Resource):
    """One agent in a run's archive. The operator makes these."""

    plural: ClassVar[str] = "generations"

    kind: Literal["Generation"] = "Generation"
    spec: GenerationSpec
    status: GenerationStatus = GenerationStatus()

    @property
    def is_child(self) -> bool:
        """Whether this run made it, so that it is neither the seed nor inherited."""
        return bool(self.spec.index) and not self.spec.inherited

    @property
    def is_by_editor(self) -> bool:
        return self.is_child and not self.spec.added

    @property
    def number(self) -> int:
        return self.spec.index if self.spec.number is None else self.spec.number

    @property
    def is_steered(self) -> bool:
        """Whether a person's edit or hint went into it."""
        return bool(self.spec.added or self.status.hinted or (self.spec.inherited and self.spec.inherited.is_steered))

    @property
    def task_agent(self) -> int:
        """The agent that made its task agent: itself, unless its edit changed only the editor."""
        return self.spec.index if self.status.inherits_from is None else self.status.inherits_from


def earlier_index(ancestry: Sequence[Generation]) -> int | None:
    """The index that the nearest inherited ancestor had in the earlier run. `ancestry` begins with the seed."""
    return next((each.spec.inherited.index for each in reversed(ancestry) if each.spec.inherited), None)
