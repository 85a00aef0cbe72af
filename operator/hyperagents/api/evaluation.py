"""The Evaluation kind: one agent scored on some tasks of one domain."""

from typing import Annotated, ClassVar, Literal, cast, get_args

from pydantic import Field

from hyperagents.api.base import PURPOSE_LABEL, ApiModel, ObjectName, Positive, Resource, Rule, ShortName, Split
from hyperagents.api.controls import ControlRun, Repeats
from hyperagents.api.progress import JobProgress
from hyperagents.api.rounds import DRAFT, ENSEMBLE, SCREENING, TASK_AGENT, OwnPurpose, Purpose, Round, Series
from hyperagents.api.search import MOST_DRAFT_TRIALS
from hyperagents.api.spend import Spend

FIRST_OUTSIDE_ID = 10**14
"""The edits of `eval --editor` have ids of fifteen digits: above every agent's index, and still exact in JSON."""


class Window(ApiModel):
    offset: Annotated[int, Field(ge=0)] = 0
    """How many tasks to skip at the start of each split."""
    count: Annotated[int, Field(ge=1)] | None = None
    """How many tasks to score in each split. Default: all the rest."""

    def positions(self, size: int) -> range:
        return range(size)[self.offset :][: self.count]


class NewData(ApiModel):
    """Tasks that `hyperagents eval --data` has put into the run's archive."""

    digest: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$", max_length=64)]
    """The SHA-256 digest of the stored tasks."""
    tasks: Positive
    """The number of tasks."""
    overlaps_test: bool = False
    """Whether any task is a copy of a test task. Scoring them then counts as a look at the test split."""
    learned: int | None = None
    """How many of the file's tasks were left out because the agent's ancestors learned from them."""


class DraftSpec(ApiModel):
    child: Positive
    """The index of the agent that the edit is making, or the id of an edit of `eval --editor`."""
    commit: Annotated[str, Field(max_length=64)]
    """The archived commit with the draft's files."""
    positions: Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=1, max_length=MOST_DRAFT_TRIALS)]
    """The train tasks to score, by their positions in the split."""

    @property
    def is_outside_search(self) -> bool:
        return self.child >= FIRST_OUTSIDE_ID


class NewChild(ApiModel):
    """A child that the agent's editor makes of the seed. It takes no part in the search."""

    number: Positive
    """Chooses the train trials that the editor is shown. The same number gives every editor the same briefing."""
    made_by: ObjectName | None = None
    """Another Evaluation that has made the child, to score it on a further domain."""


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
    """The part of each split to score. Default: all of it."""
    ensemble: bool = False
    """Scores the agent's ensemble in place of its task agent."""
    repeats: Repeats | None = None
    """How often each task is tried. Its scores are averaged. Default: once."""
    model: Annotated[str, Field(min_length=1, max_length=253)] | None = None
    """The model to use in place of the domain's: a key of the run's `models`, or a litellm model name."""
    data: NewData | None = None
    """New tasks to score in place of the test split."""
    control: ControlRun | None = None
    screens: Annotated[int, Field(ge=1)] | None = None
    """The index of the child that this Evaluation screens. The operator sets it."""
    draft: DraftSpec | None = None
    """An editor's draft of a child, which is scored in place of the agent. The operator sets it."""
    child: NewChild | None = None
    """Scores a new child in place of the agent, as `hyperagents eval --editor` does."""

    rules = (
        Rule(
            "!has(self.child) || self.splits == ['validation'] && !self.ensemble && !has(self.control)",
            lambda spec: not spec.child or (spec.splits == ["validation"] and not (spec.ensemble or spec.control)),
            "a new child's task agent is scored on validation; set splits to [validation], with no ensemble or control",
        ),
        Rule(
            "!self.ensemble || !(has(self.model) || has(self.data) || has(self.control))",
            lambda spec: not (spec.ensemble and (spec.model or spec.data or spec.control)),
            "an ensemble answers from stored predictions, so it takes no other model or data; remove one of them",
        ),
        Rule(
            "!has(self.data) || self.splits == ['test']",
            lambda spec: not spec.data or spec.splits == ["test"],
            "new data takes the place of the test split; set splits to [test]",
        ),
    )

    @property
    def on_behalf_of(self) -> int:
        """The agent that waits for the result. It is the child for a draft, or when screening scores its parent."""
        return self.draft.child if self.draft else self.screens or self.generation

    @property
    def looks_at_test(self) -> bool:
        return self.data.overlaps_test if self.data else "test" in self.splits

    def in_round(self, round: Round) -> "EvaluationSpec":
        return self.but(ensemble=round == ENSEMBLE)


class Pasted(ApiModel):
    """The scored train tasks whose text is in the agent's files and not in the seed's."""

    tasks: int = 0
    """Their number."""
    points: float = 0
    """The sum of their scores."""

    def __add__(self, other: "Pasted") -> "Pasted":
        return Pasted(tasks=self.tasks + other.tasks, points=round(self.points + other.points, 12))


class SplitScore(ApiModel):
    score: float | None = None
    """The mean over the tasks scored."""
    scored: int = 0
    """Tasks scored."""
    total: int = 0
    """Tasks asked for."""
    invalid: int = 0
    """Tasks on which the agent crashed, timed out or gave no usable answer."""
    usage: Spend | None = None
    """What the agent used for all the scored tasks, counting one try of each."""
    pasted: Pasted | None = None
    failed: int | None = None
    """In screening, the tasks that scored less than 1."""

    @property
    def points(self) -> float:
        return (self.score or 0) * self.scored

    def __add__(self, other: "SplitScore") -> "SplitScore":
        scored, used = self.scored + other.scored, [each.usage for each in (self, other) if each.scored]
        pasted = [each.pasted for each in (self, other) if each.pasted]
        return SplitScore(
            score=round((self.points + other.points) / scored, 12) if scored else None,
            scored=scored,
            total=self.total + other.total,
            invalid=self.invalid + other.invalid,
            usage=sum(filter(None, used), Spend()) if used and all(used) else None,
            pasted=sum(pasted, Pasted()) if pasted else None,
            failed=(self.failed or 0) + (other.failed or 0) or None,
        )

    def without_pasted(self) -> "SplitScore":
        """The figures of the tasks that are not pasted. The score is 0 if there is no such task."""
        if not self.pasted:
            return self
        scored = self.scored - self.pasted.tasks
        score, share = max(0, self.points - self.pasted.points) / max(1, scored), scored / self.scored
        usage = self.usage and Spend(usd=self.usage.usd * share, tokens=round(self.usage.tokens * share))
        return self.but(score=round(score, 9), scored=scored, usage=usage)


ScoreTable = dict[str, dict[Split, SplitScore]]
"""By domain and split."""


class Quoted(ApiModel):
    in_agent: int = 0
    """Test tasks whose text is in the agent's files and not in the seed's."""
    in_hints: int = 0
    """Test tasks whose text is in a hint, including withdrawn hints."""

    def __add__(self, other: "Quoted") -> "Quoted":
        return Quoted(in_agent=self.in_agent + other.in_agent, in_hints=self.in_hints + other.in_hints)


class MadeChild(ApiModel):
    commit: str | None = None
    """Its git commit in the archive. Its parent is the seed."""
    outcome: Literal["NoChange", "Broken", "Unscored"] | None = None
    """Why it is not scored, if it is not."""
    summary: str | None = None
    """The editor's last message about the edit."""


class EvaluationStatus(ApiModel):
    phase: Literal["Pending", "Running", "Succeeded", "Unscored"] = "Pending"
    """`Unscored` means that its Jobs kept dying, that the agent does not import, or that there is no new child."""
    message: str = ""
    """What it is waiting for."""
    splits: dict[Split, SplitScore] = {}
    """Results by split, from the Jobs that have finished."""
    shards: list[JobProgress] = []
    """The operator's own bookkeeping, one entry for each Job."""
    broken: bool = False
    """Whether the agent does not import in the domain's sandbox, or the control does not apply."""
    pasted: int | None = None
    """For the verdict, how many train tasks have text that is in the agent's files and not in the seed's."""
    quoted: Quoted | None = None
    """For the verdict, how many test tasks were found in the agent's files or in hints. Absent if none was."""
    revision: int = 0
    """The run's `prepared.revision` that these results are for."""
    edit: JobProgress | None = None
    """With `spec.child`, the operator's own bookkeeping for the edit."""
    child: MadeChild | None = None
    """With `spec.child`, what the edit made."""

    @property
    def jobs(self) -> list[JobProgress]:
        return [self.edit, *self.shards] if self.edit else self.shards

    @property
    def spend(self) -> Spend:
        return sum((job.spend for job in self.jobs), Spend())

    @property
    def child_to_score(self) -> str | None:
        """The commit of the new child, if it is one to score."""
        return self.child.commit if self.child and not self.child.outcome else None

    def afresh(self, **fields: object) -> "EvaluationStatus":
        """A new status that keeps only the edit, so that its child is not made twice."""
        return EvaluationStatus(edit=self.edit, child=self.child).but(**fields)

    @property
    def is_over(self) -> bool:
        return self.phase in ("Succeeded", "Unscored")


class Evaluation(Resource):
    """Scores one agent on one domain. Apply one yourself to score any archived agent again."""

    plural: ClassVar[str] = "evaluations"

    kind: Literal["Evaluation"] = "Evaluation"
    spec: EvaluationSpec
    status: EvaluationStatus = EvaluationStatus()

    @property
    def purpose(self) -> Purpose:
        """The reconciler decides this when it creates the Evaluation, and stores it in a label."""
        if not self.owner_uid:  # a user's, whatever its label says
            return "evaluation"
        if (label := self.metadata.labels.get(PURPOSE_LABEL)) in get_args(OwnPurpose):
            return cast(OwnPurpose, label)
        # Archive format 1 had no such label.
        return "control" if self.spec.control else "verdict" if "test" in self.spec.splits else "search"

    @property
    def round(self) -> Round:
        """Where its trials are stored, and who answers. Each control and each user's Evaluation has its own round."""
        spec, usual = self.spec, ENSEMBLE if self.spec.ensemble else TASK_AGENT
        if self.purpose == "evaluation":
            control = spec.control.name if spec.control else None
            return Round(self.metadata.uid, usual.answerer, control, evaluation=self.name)
        if spec.control:
            return Round(f"control-{spec.control.hashed()}", control=spec.control.name)
        if spec.draft:
            return Round(DRAFT.name, usual.answerer)
        return SCREENING if spec.screens else usual

    def series(self, commit: str, split: Split) -> list[Series]:
        """One series for each repeat."""
        return Series(commit, self.round.name, self.spec.domain, split).repeated(self.spec.repeats or 1)

    def positions(self, split: Split, size: int) -> range:
        """`size` is the size of the run's own split. New data has its own size."""
        return (self.spec.tasks or Window()).positions(self.spec.data.tasks if self.spec.data else size)
