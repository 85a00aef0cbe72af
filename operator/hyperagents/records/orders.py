"""What the engines, workers and gateway leave for each other in the archive."""

import gzip
from typing import Annotated, Literal, Self

from pydantic import Field

from hyperagents.api.base import ApiModel, Score, Split
from hyperagents.api.container import Size, TaskContainers
from hyperagents.api.controls import ControlRun
from hyperagents.api.evaluation import NewData, Pasted, Quoted, ScoreTable, SplitScore
from hyperagents.api.generation import Generation, Outcome, Screen
from hyperagents.api.progress import Problem
from hyperagents.api.rounds import Answerer, Purpose
from hyperagents.api.run import GraderSettings, Prepared, PreparedDomain
from hyperagents.api.sandbox import DEFAULT_SANDBOX, Resources, SandboxSpec, in_bytes
from hyperagents.api.spec import RunSpec
from hyperagents.api.spend import Spend

# How many of the latest edits, and of their notes, an editor is told of.
EDITS_LISTED, NOTES_LISTED = 30, 30


class AgentSummary(ApiModel):
    """All that a meta agent may know of an agent's standing: nothing here comes from validation or test."""

    index: int
    parent: int | None = None
    outcome: Outcome | None = None
    commit: str | None = None
    train: dict[str, SplitScore] = {}

    @classmethod
    def of(cls, agent: Generation) -> Self:
        spec, status = agent.spec, agent.status
        train = {name: splits["train"] for name, splits in status.domains.items() if "train" in splits}
        return cls(index=spec.index, parent=spec.parent, outcome=status.outcome, commit=status.commit, train=train)

    def without_pasted(self) -> Self:
        if not any(score.pasted for score in self.train.values()):
            return self
        return self.but(train={name: score.without_pasted() for name, score in self.train.items()})


class Tried(ApiModel):
    """An earlier edit and what came of it, on train."""

    index: int
    parent: int | None = None
    outcome: Outcome | None = None
    summary: str | None = None
    screen: Screen | None = None
    job: str | None = None
    """The Job whose result has the edit's Memo."""
    commit: str | None = None
    parent_commit: str | None = None
    spend: Spend | None = None
    """Of the edit alone. What the agent's scoring cost would tell how far it came on validation."""

    @classmethod
    def of(cls, agent: Generation, parent: Generation) -> Self:
        spec, status = agent.spec, agent.status
        return cls(
            index=spec.index,
            parent=spec.parent,
            outcome=status.outcome,
            summary=status.summary,
            screen=status.screen,
            job=status.edit.finished_job,
            commit=status.commit,
            parent_commit=parent.status.commit,
            spend=status.edit.spend,
        )


class RankedAgent(ApiModel):
    """What a parent selector may know of an agent: totals, of validation too."""

    index: int
    parent: int | None = None
    outcome: Outcome | None = None
    score: float | None = None
    children: int
    domains: ScoreTable


class Member(ApiModel):
    """An agent whose predictions an ensemble gets."""

    agent: AgentSummary
    lineage: list[str]
    editor_paths: list[str] | None = None
    """Those of its own run."""


class Members(ApiModel):
    """Members from another run, with the digests of the tasks that they answered."""

    members: list[Member]
    digests: dict[str, str]


class PrepareOrder(ApiModel):
    """Names the agents of other runs, each by its lineage. The engine has copied their commits in."""

    type: Literal["prepare"] = "prepare"
    graders: dict[str, list[str]] = {}
    """By domain."""
    grader_settings: dict[str, GraderSettings] | None = None
    """By domain, for the graders that have any."""
    origin: list[str] = []
    """For `agent.fromRun`."""
    origin_editor_paths: list[str] | None = None
    seed_is_scored: bool = False
    """If so, a changed seed is only reported."""

    def settings_of_grader(self, domain: str) -> GraderSettings | None:
        return (self.grader_settings or {}).get(domain)


class SelectOrder(ApiModel):
    type: Literal["select"] = "select"
    index: int
    agents: list[RankedAgent]
    selectors: list[tuple[int, list[str]]]
    """Agents and their lineages, in the order to ask them."""


class EditOrder(ApiModel):
    type: Literal["edit"] = "edit"
    index: int
    parent: int
    lineage: list[str]
    """Commits from the seed to the parent."""
    editor: list[str] | None = None
    """Commits from the seed to the agent whose editor makes the child, if the search chose another than the parent."""
    outside_id: int | None = None
    """Set for a child of `eval --editor`. It is outside the search, and other edits have its index too."""
    iterations_left: int
    agents: list[AgentSummary]
    shown: dict[int, str | None]
    """The agents whose full records the meta agent gets, with the Job that made each."""
    given: str | None = None
    """The commit of a person's edit, which takes the place of a meta agent's."""
    earlier_index: int | None = None
    """In a successor, the index that the parent, or its inherited ancestor, had in the earlier run."""
    aim: dict[str, tuple[int, int]] = {}
    """By domain, the train tasks that the child must do better on: the first, and one past the last."""
    tried: list[Tried] = []
    noted: dict[int, str] = {}
    """The latest agents whose edits left notes, with the Job whose result has them."""

    @property
    def id(self) -> int:
        """Names the edit's account and its drafts. No other edit of the run has it."""
        return self.outside_id or self.index


class EvaluateOrder(ApiModel):
    type: Literal["evaluate"] = "evaluate"
    agent: int
    lineage: list[str]
    """Commits from the seed to the agent."""
    domain: str
    positions: dict[Split, tuple[int, int]]
    """The first task, and one past the last."""
    only: list[int] | None = None
    """For a draft, the ones among those tasks that are run."""
    round: str
    """Stored trials of the same round are reused."""
    purpose: Purpose
    totals: dict[Split, int]
    """How many trials the round has in each split once all the Evaluation's Jobs are done."""
    twin: str | None = None
    """The commit of an agent that is the same to a trial, whose results are reused."""
    files: str | None = None
    """If the search is scoring the agent itself, the digest of its task files."""
    answerer: Answerer = "task_agent"
    members: list[Member] = []
    """The ensemble's, unless they come from another run."""
    repeats: int = 1
    model: str | None = None
    data: NewData | None = None
    control: ControlRun | None = None
    hints: list[str] | None = None
    """For a verdict, all that were ever given. The worker looks for test tasks in them."""
    containers: TaskContainers | None = None
    """Those of its one task, if the domain has any. The driver adds them from the archive."""

    @property
    def is_for_search(self) -> bool:
        """If not, its trials are to be compared with others."""
        return self.purpose in ("search", "draft")


DISK, DEFAULT_LAYER, LAYER_REQUEST = "ephemeral-storage", "10Gi", "256Mi"


def sandbox_of(spec: RunSpec, domain: str, defaults: SandboxSpec, task: Size | None) -> SandboxSpec:
    """A task's own resources come before all but those that the domain's `sandbox` names."""
    own = spec.domain(domain).sandbox
    sandbox = defaults.under(spec.sandbox).under(own)
    if task is None:
        return sandbox
    given, asked = sandbox.resources or Resources(), own.resources or Resources()
    amounts = {name: each for name, each in task.items() if name not in asked.requests | asked.limits}
    requests, limits = given.requests | amounts, {DISK: DEFAULT_LAYER} | given.limits | amounts
    # Tasks name far more disk than they use, and a request for all of it would keep others off the node.
    requests[DISK] = given.requests.get(DISK, min(LAYER_REQUEST, limits[DISK], key=in_bytes))
    return sandbox.but(resources=Resources(requests=requests, limits=limits))


class Order(ApiModel):
    spec: RunSpec
    prepared: Prepared | None = None
    work: Annotated[PrepareOrder | SelectOrder | EditOrder | EvaluateOrder, Field(discriminator="type")]

    def pack(self) -> bytes:
        """Compressed, since an edit's order lists every agent."""
        return gzip.compress(self.encode(), compresslevel=3)

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        return cls.model_validate_json(gzip.decompress(packed))

    @property
    def containers(self) -> TaskContainers | None:
        return self.work.containers if self.work.type == "evaluate" else None

    @property
    def needs_sandbox(self) -> bool:
        """Whether the Job runs any code of an agent's."""
        work, prepared = self.work, self.prepared
        if work.type == "prepare":
            return False
        assert prepared
        if not prepared.is_text or self.spec.has_sandboxed_search:
            return True
        if work.type != "evaluate":
            return False
        text_baselines = [prepared.seed_commit, *(each.commit for each in prepared.controls or () if each.is_text)]
        control = work.control
        is_code_baseline = control and control.commit and (control.command or control.commit not in text_baselines)
        return bool(prepared.domain(work.domain).grader or is_code_baseline)

    def number_of(self, index: int) -> int:
        return self.prepared.number_of(index) if self.prepared else index

    def for_verifier(self) -> Self:
        """As if the agent ran in its task's verifier, so that `sandbox` describes that container."""
        if not (self.containers and self.containers.verifier):
            return self
        return self.but(work=self.work.but(containers=TaskContainers(agent=self.containers.verifier)))

    def sandbox(self, defaults: SandboxSpec) -> SandboxSpec:
        if self.work.type != "evaluate":
            return defaults.under(self.spec.sandbox)
        task = self.containers.agent.amounts() if self.containers else None
        return sandbox_of(self.spec, self.work.domain, defaults, task)

    def has_own_image(self, domain: PreparedDomain) -> bool:
        """Whether its trials run in another image than edits do."""
        if domain.containers:
            return True
        shared = self.spec.sandbox.image
        return (self.spec.domain(domain.name).sandbox.image or shared or domain.sandbox_image) != (
            shared or DEFAULT_SANDBOX
        )


class ParentChoice(ApiModel):
    parent: int | None = None
    """None if every selector failed."""
    selector: int | None = None
    failures: dict[int, str] = {}


class Memo(ApiModel):
    """What later editors are told of an edit. All of it is untrusted text, and size-capped."""

    summary: str = ""
    files: list[str] = []
    """The paths that it changed."""
    notes: str = ""


class EditResult(ApiModel):
    commit: str | None = None
    tree: str | None = None
    task_files: str | None = None
    editor: str | None = None
    outcome: Literal["NoGain", "NoChange", "Broken", "Unscored"] | None = None
    message: str = ""
    changed_meta_agent: bool = False
    summary: str | None = None
    dropped: str | None = None
    memo: Memo | None = None


class ShardResult(ApiModel):
    """A summary of a Job's trials, so that status needs one read for hundreds of them."""

    scores: dict[Split, list[Score]]
    """Each is the mean over a task's repeats."""
    invalid: dict[Split, int]
    usage: dict[Split, Spend] = {}
    pasted_scores: dict[Split, Pasted] | None = None
    """For the search. `pasted` is for the verdict."""
    pasted: int | None = None
    quoted: Quoted | None = None


class JobResult(ApiModel):
    """Exactly one field is set, besides `spend`."""

    spend: Spend = Spend()
    problem: Problem | None = None
    prepared: Prepared | None = None
    choice: ParentChoice | None = None
    edit: EditResult | None = None
    shard: ShardResult | None = None
    broken: str | None = None
    """Why the agent does not import in the domain's sandbox, or why the control does not apply."""


class Notices(ApiModel):
    """What the gateway and its workers want the user to know. Status shows it."""

    said: dict[str, str] = {}
    """By topic, so that each is said once."""
    waiting: dict[str, str] = {}
    """By role, the outages that calls are now waiting out."""

    @staticmethod
    def topic_of_dropped(role: str, parameters: list[str]) -> str:
        return f"parameters/{role}/{','.join(parameters)}"

    def is_dropped(self, role: str, parameter: str) -> bool:
        """Whether a call has shown that the role's model does not take this one of its parameters."""
        topics = (topic.rpartition("/") for topic in self.said)
        return any(start == f"parameters/{role}" and parameter in names.split(",") for start, _, names in topics)


class Holder(ApiModel):
    """The one worker that may call and write for a piece of work."""

    attempt: int
    worker: str
