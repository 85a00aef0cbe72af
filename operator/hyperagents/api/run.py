"""The EvolutionRun kind and its status."""

from datetime import datetime
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from hyperagents.api.agent import ArchivedAgent
from hyperagents.api.base import ApiModel, Condition, Resource, Rule, Split
from hyperagents.api.container import ContainerSummary
from hyperagents.api.controls import PRODUCTION
from hyperagents.api.inheritance import Inheritance
from hyperagents.api.judges import JudgeCheck
from hyperagents.api.limits import Limits
from hyperagents.api.progress import JobProgress
from hyperagents.api.spec import RunSpec, Stage
from hyperagents.api.spend import Spend
from hyperagents.api.steering import Act
from hyperagents.api.verdict import Verdict

RunPhase = Literal["Pending", "Running", "Suspended", "Stalled", "Succeeded", "Failed"]


class Best(ApiModel):
    generation: int
    """The best agent's index."""
    score: float
    """The best agent's `score`: on validation if the domain has that split, otherwise on train."""


class GraderSettings(ApiModel):
    """How a grader was started in its own run."""

    command: list[str] | None = None
    env: dict[str, str] | None = None
    editor_paths: list[str] | None = None


class Packages(ApiModel):
    digest: str
    """The digest of the packed files, as stored in the archive."""
    contents: str | None = None
    """A digest of the packages' own files, which is the same whenever the same ones are installed."""
    request: str | None = None
    """A digest of the spec fields that asked for the packages."""
    python: str | None = None
    """The Python version that the packages need, if any of them is compiled."""
    installed: Annotated[list[str], Field(max_length=256)]
    """The names and versions of the installed packages, 256 at most."""


class PreparedDomain(ApiModel):
    name: str
    digest: str
    """The digest of the tasks, as stored in the archive."""
    source: str | None = None
    """The commit or digest of `data`."""
    code: str | None = None
    """The digest of `code`, as stored in the archive."""
    packages: Packages | None = None
    """What the domain's `requirements` installed."""
    grader: list[str] = []
    """The commits from the grader's seed to the grader."""
    grader_named: ArchivedAgent | None = None
    """The value of `grader` that those commits came from."""
    grader_settings: GraderSettings | None = None
    """The `agent.command`, `agent.env` and `agent.editorPaths` of the grader's own run."""
    grading: int = 0
    """How many times `code` or `grader` has changed. After each change, every stored answer is graded again."""
    sizes: dict[Split, int]
    """The number of tasks in each split."""
    weight: float = 1
    """The domain's weight."""
    stages: Annotated[list[Stage], Field(max_length=48)]
    """The stages in effect."""
    train_tasks: int | None = None
    """The most train tasks that an agent is evaluated on, if later stages add only validation tasks."""
    concurrency: int
    """The `concurrency` in effect."""
    task_timeout_seconds: int
    """The `taskTimeoutSeconds` in effect."""
    task_limits: Limits
    """The `taskLimits` in effect."""
    sandbox_image: str
    """The sandbox image that the domain asks for, by its name in the chart's registry."""
    worker_image: str
    """The worker image that the domain asks for, by its name in the chart's registry."""
    notes: list[str] = []
    """What you should know about the data."""
    cautions: list[str] | None = None
    """Ways in which the domain's scores could mislead. They become cautions in the verdict."""
    rubric: str | None = None
    """What grading looks for in every answer. Editors read it."""
    judges: Annotated[list[JudgeCheck], Field(max_length=2)] | None = None
    """If a model grades the domain, how well it agrees with people. The second entry is for `secondJudge`."""
    rated: str | None = None
    """The digest of the rated answers on which the judges are checked, as stored in the archive."""
    containers: ContainerSummary | None = None
    """Set if the domain's tasks run in containers of their own."""
    takes_one_answer: bool | None = None
    """Whether a task is answered with one piece of text. The controls `FewShot` and `Vote` need this."""
    asks_once: bool | None = None
    """Whether the agent gets a task's inputs exactly as they are stored, so that equal inputs mean the same task."""
    is_conversation: bool | None = None
    """Set if the domain's tasks have tools or a simulated user."""
    takes_prompt: bool | None = None
    """For a conversation, whether a text agent can hold it."""
    learned_test_tasks: int | None = None
    """Tasks that were left out of the test split, because an ancestor of the seed learned from them."""
    fresh_test_tasks: int | None = None
    """In a successor, how many test tasks no earlier run has looked at. They come first in the split."""

    @property
    def has_user(self) -> bool:
        """For a domain that a text agent can attempt, whether its tasks have a simulated user."""
        return bool(self.takes_prompt and not self.asks_once)

    @property
    def selection_split(self) -> Split:
        return "validation" if self.sizes["validation"] else "train"


class PreparedMount(ApiModel):
    name: str
    request: str
    """A digest of the mount's `source`."""
    digest: str | None = None
    """The digest of the packed files, as stored in the archive. Unset for a volume claim, which is mounted directly."""
    size: int = 0
    """The mount's unpacked size in bytes."""
    file: str | None = None
    """The file's name, if the mount is a single file."""
    sub_path: str | None = None
    """The mount's path inside the volume claim."""
    left_out: Annotated[list[str], Field(max_length=8)] = []
    """The first few files that were left out of the mount, because agents may not see them."""


class PreparedAgent(ApiModel):
    """An agent folder that the user gave in addition to the seed: a baseline or an added edit."""

    name: str
    request: str
    """A digest of the folder's `source`."""
    commit: str
    tree: str
    is_text: bool | None = None
    """Set if it is a prompt with no code of its own."""


class Prepared(ApiModel):
    """The run's inputs, as they were stored in the archive. Once this is set, the run has begun."""

    seed_commit: str
    seed_tree: str | None = None
    seed_task_files: str | None = None
    seed_editor: str | None = None
    editor_paths: list[str] | None = None
    """The `agent.editorPaths` in effect, with those of the built-in editor."""
    is_text: bool | None = None
    """Set if the seed is a text agent: a prompt with no code of its own, which the worker sends to the model."""
    agent_source: str | None = None
    """The commit or digest of `agent.source`, or the commit that `agent.fromRun` or `continues` chose."""
    agent_folder: str | None = None
    """The folder of a `path` source within its git repository, if any.

    Paths in an exported patch start at the repository's root.
    """
    added: list[str] = []
    """Files that your agent lacked, and that were added from the built-in seed."""
    packages: Packages | None = None
    """What `agent.requirements` installed."""
    mounts: Annotated[list[PreparedMount], Field(max_length=8)] | None = None
    """What `agent.mounts` hold."""
    controls: Annotated[list[PreparedAgent], Field(max_length=9)] | None = None
    """The baselines in `verdict.controls`, and a successor's `agent.source` if it is one, as archived."""
    additions: Annotated[list[PreparedAgent], Field(max_length=64)] | None = None
    """The edits in `steering.add`, as archived."""
    agent_settings: str | None = None
    """A digest of the commands, variables, models, mounts and services that the seed is tried with."""
    domains: Annotated[list[PreparedDomain], Field(max_length=16)]
    inheritance: Inheritance | None = None
    """With `continues`, the agents that come from the earlier run."""
    inherited_looks: int | None = None
    """How many times the seed's earlier runs looked at any one of these test tasks. Included in `verdict.testLooks`."""
    lost_ancestor: str | None = None
    """An earlier run that the seed descends from, but whose archive was not found.

    The rows that it used are unknown.
    """
    revision: int = 0
    """How many times the run has loaded a changed seed or grader. Scores from an earlier revision are recomputed."""
    notices: Annotated[list[str], Field(max_length=64)] = []
    """Notices from the last time that the sources were read again."""

    @property
    def searched(self) -> list[PreparedDomain]:
        """The domains that guide the search: all except the test-only ones."""
        return [domain for domain in self.domains if domain.sizes["train"]]

    @property
    def judges(self) -> list[JudgeCheck]:
        return [check for domain in self.domains for check in domain.judges or ()]

    def number_of(self, index: int) -> int:
        """An agent's index, counted from the start of the line of runs."""
        return index + (self.inheritance.earlier_children if self.inheritance else 0)

    def needs_sandbox(self, spec: RunSpec) -> bool:
        """Whether any Job of the run does."""
        has_other_code = any(each.grader for each in self.domains) or not all(e.is_text for e in self.controls or ())
        return not self.is_text or spec.has_sandboxed_search or has_other_code

    def has_built_in_editor(self, spec: RunSpec) -> bool:
        """Whether the seed uses the built-in meta agent, whose requests include tools."""
        if spec.agent.meta_command or not spec.search.meta_agent.uses_tools:
            return False
        is_built_in = not (spec.agent.source or spec.agent.from_run or spec.continues)
        return is_built_in or f"{spec.search.meta_agent.module}.py" in self.added

    @property
    def production(self) -> PreparedAgent | None:
        """A successor's `agent.source`, if it differs from the seed."""
        has_baseline = self.inheritance and self.inheritance.has_baseline
        return next((each for each in self.controls or () if has_baseline and each.name == PRODUCTION), None)

    def domain(self, name: str) -> PreparedDomain:
        return next(domain for domain in self.domains if domain.name == name)


class TestLooks(ApiModel):
    """The operator's own bookkeeping for `verdict.testLooks`."""

    count: int = 0
    counted: list[str] = []


class Selection(ApiModel):
    """How the agents' own selectors are doing, under `parentSelection: {type: Agent}`."""

    child: int | None = None
    """The child whose parent is being chosen."""
    job: JobProgress = JobProgress()
    failed: list[int] = []
    """The newest agents whose selector failed. They are not asked again."""
    last_failure: str | None = None
    """Why the last of those selectors failed."""


class RunStatus(ApiModel):
    phase: RunPhase = "Pending"
    """`Stalled` means that you must fix something, after which the run continues by itself.

    `Failed` means that the seed cannot be imported.
    """
    message: str = "No operator has seen this run. Is its namespace among the chart's `namespaces`?"
    """What the run is doing or waiting for."""
    observed_generation: int = 0
    """The `metadata.generation` that this status reflects."""
    conditions: list[Condition] = []
    """`Complete`, `Stalled`, `Waiting`, `Unproductive`, `Ready` and `Failed`."""
    notices: list[str] = []
    """Things you should know, such as a fault that affects most trials, or a source that has changed."""
    archive: str | None = None
    """Where everything about the run is stored. The archive stays when the run is deleted."""
    children: int = 0
    """The number of children that have been started."""
    inherited: int | None = None
    """The number of agents besides the seed that came from the earlier run. They are not children."""
    finished: int = 0
    """The number of children that have an outcome."""
    outcomes: dict[str, int] = {}
    """The number of children with each outcome."""
    best: Best | None = None
    """The highest-ranked agent, or the earliest in a tie. A child that changed only the editor beats its parent.

    The cheaper searches rank by a lower bound on the score. `taskCost` counts in the ranking.
    """
    spend: Spend = Spend()
    """Model spend so far."""
    verdict: Verdict | None = None
    """The comparison of the best agent with the seed on the test split, from the last time that the search ended."""
    steered: list[Act] = []
    """The newest 200 steering actions that people have taken on the run."""
    quarantined: list[int] = []
    """The agents named in `steering.quarantine`."""
    steering_seen: str | None = None
    """The operator's own bookkeeping for `steered`."""
    local_steering: str | None = None
    """Embedded only: the steering last read from the manifest.

    It tells a change in the manifest from one made with the CLI or the viewer.
    """
    started_at: datetime | None = None
    """When an operator first saw the run."""
    prepared: Prepared | None = None
    prepared_at: datetime | None = None
    """When the sources were last read."""
    local_files: str | None = None
    """Embedded only: a digest of the files that the manifest names. A restart uses it to detect edits."""
    local_arguments: list[str] | None = None
    """Embedded only: the manifest's path and the sandbox flags that the run was last started with."""
    prepare: JobProgress = JobProgress()
    selection: Selection = Selection()
    looks: TestLooks = TestLooks()

    @property
    def seed_is_scored(self) -> bool:
        return self.best is not None or self.children > 0

    @property
    def newest_index(self) -> int:
        return self.children + (self.inherited or 0)

    def condition(self, type: str) -> Condition | None:
        return next((condition for condition in self.conditions if condition.type == type), None)


class EvolutionRun(Resource):
    """Evolves an agent on one or more domains, under a budget, and says whether the gain is real."""

    plural: ClassVar[str] = "evolutionruns"

    kind: Literal["EvolutionRun"] = "EvolutionRun"
    spec: RunSpec
    status: RunStatus = RunStatus()

    @property
    def is_over(self) -> bool:
        """Whether the run has ended, and has not been edited since."""
        return (
            self.status.phase in ("Succeeded", "Failed") and self.status.observed_generation == self.metadata.generation
        )

    rules = (
        Rule(
            "size(self.metadata.name) <= 63",
            lambda run: len(run.name) <= 63,
            "metadata.name may have 63 characters at most; shorten it",
        ),
    )
