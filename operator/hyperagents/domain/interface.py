"""A domain turns data into tasks, has the agent attempt them, and grades the answers. Its code is trusted."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol

from hyperagents.api.base import ApiModel, Json, Split
from hyperagents.api.limits import DEFAULT_CALLS
from hyperagents.api.spec import Stage
from hyperagents.api.verdict import TaskCost
from hyperagents.domain.conversation import User
from hyperagents.records.task import Task
from hyperagents.records.trajectory import Trajectory
from hyperagents.records.trial import TaskResult
from hyperagents.sandbox.host.client import Completed
from hyperagents.verdict.known_rows import KnownRows


class Options(ApiModel):
    """Subclass it to declare a domain's options. They are written in camelCase, and unknown ones are refused."""


@dataclass(frozen=True)
class RatedAnswer:
    """An answer that a person rated. The run grades it before the search, to check the judge against people."""

    task: Task
    """It must hold nothing that gives the rating away, such as this answer as the reference."""
    answer: Any
    is_approved: bool
    comment: str = ""
    trajectory: Trajectory = field(default_factory=Trajectory)


@dataclass(frozen=True)
class Dataset:
    splits: Mapping[Split, Sequence[Task]]
    """Stages take tasks from the front, so put each split in a fair order."""
    stages: Sequence[Stage] = (Stage(tasks=10, score_above=0), Stage())
    facts: Json = field(default_factory=dict)
    """What grading needs to know about the data as a whole. It is available later as `Domain.facts`."""
    notes: Sequence[str] = ()
    """What the user should know about their data."""
    origins: Sequence[str] = ()
    """Which files and columns were read, and how. `validate` shows these lines."""
    attachments: Sequence[bytes] = ()
    """Content too large for a task's hidden part, such as test files. `Domain.attachment` reads one by its SHA-256."""
    builds: Mapping[str, Path] = field(default_factory=dict)
    """By image, the folder with the Dockerfile from which `domain build` makes it."""
    skipped: Mapping[str, str] = field(default_factory=dict)
    """By id, why a task in the data was left out of every split. It is shown if a `taskList` names the task."""
    files: Sequence[Path] = ()
    """The files that were read beside a table, such as its images. `submit` uploads them with it."""
    rated: Sequence[RatedAnswer] = ()
    """Answers to train and validation tasks that people rated, in a fair order."""
    memory: Json = field(default_factory=dict)
    """What the domain must know in a successor, beyond the tasks. It comes back in `Domain.earlier`."""


@dataclass(frozen=True)
class Guess:
    """An option that `hyperagents init` writes into a manifest."""

    option: str
    value: Any
    why: str
    rivals: Sequence[str] = ()
    """Values that would fit about as well."""


@dataclass(frozen=True)
class Grade:
    score: float
    """From 0 to 1."""
    valid: bool = True
    """False for an answer that is not even of the right form."""
    feedback: str = ""
    """Such as test output. Meta agents see it for train tasks."""
    remark: str = ""
    """Something odd about the task itself, which `domain check` lists."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    """Extra metrics for this answer, which are stored with its trial."""
    doubt: str = ""
    """For a task in containers, a sign that the verifier itself failed. The run then checks the reference answer."""
    excuse: str = ""
    """For a reference answer, why it could not run properly. Its low score is then not blamed on the verifier."""
    caution: str = ""
    """Why this score may mislead, in words that are the same for every task. The verdict says it if it is common."""


class AgentFailure(Exception):
    """The agent crashed or exceeded a limit. Unless the domain catches it, the task scores 0."""


class GraderFailure(Exception):
    """The answer cannot be graded, as when a judge's reply cannot be read. Any other exception counts the same."""


class Handle(Protocol):
    """One task's access to the sandbox and to the run's models."""

    @property
    def folder(self) -> str:
        """The task's folder in the sandbox, or its container's working folder. Other methods' paths start here."""

    @property
    def usage(self) -> TaskCost | None:
        """In `grade`, the tokens, dollars and seconds that the answer took. None if no agent gave the answer."""

    @property
    def trajectory(self) -> Trajectory:
        """In `grade`, the trial's messages, tool calls and final state."""

    async def call_tool(self, name: str, arguments: Json, by: Literal["agent", "user"] = "agent") -> Any:
        """In `reference_answer`: calls one of the task's tools, as the agent or the user would.

        Returns its result as JSON. A call that is wrong or refused returns the message, and is recorded as an error.
        """

    async def tell_user(self, text: str) -> None:
        """In `reference_answer`: adds a message from the agent to the trajectory. No simulated user replies."""

    async def ask(self, inputs: Json) -> Any:
        """Asks the agent for a prediction. Repeated calls go to the same agent object, so they form an episode.

        If the task has a user, this holds the whole conversation, and returns the last thing that the agent said.
        """

    async def judge(self, prompt: str, model: str = "judge", images: Sequence[Json] = ()) -> str:
        """Asks one of the run's models. A reply that is cut off is retried, and raises if it stays cut off.

        `images` are shown after the prompt. Each must be among the task's inputs or hidden values.
        """

    async def put(self, files: Mapping[str, str | bytes]) -> None: ...

    async def get(self, paths: Sequence[str]) -> dict[str, bytes]:
        """Reads these files, skipping any that do not exist."""

    async def run(self, argv: Sequence[str], seconds: float, env: Mapping[str, str] | None = None) -> Completed:
        """Runs a command in the task's folder, with no access to models."""

    async def end_agent(self) -> None:
        """In a task's container: ends the agent and every process it started, so that its files stop changing."""

    async def pack(self, paths: Sequence[str], exclude: Sequence[str] = ()) -> bytes:
        """In a task's container: packs the paths that exist into a gzipped tar, with names relative to `/`."""

    async def unpack(self, packed: bytes, folder: str) -> None:
        """In a task's container: unpacks a tar file there."""

    async def empty(self, folder: str) -> None:
        """In a task's container: puts an empty folder in place of whatever has that path."""


class Domain(ABC):
    options_type: ClassVar[type[Options]] = Options
    grades_in_sandbox: ClassVar[bool] = False
    """If so, grading waits until the answers are stored, the sandbox is reset and model access is closed."""
    takes_grader: ClassVar[bool] = False
    """If so, a run may name an archived agent as `grader`. Then `has_grader` is set, and `grade` can `ask` it."""
    sandbox_image: ClassVar[str] = "sandbox-default"
    worker_image: ClassVar[str] = "worker"
    """Both images are named as in the chart's registry. `load` runs in the plain worker unless the run sets another."""
    concurrency = 10
    task_timeout_seconds = 600
    task_calls = DEFAULT_CALLS
    """These three are defaults, which a run may override. An instance may set them from its options."""
    tool_seconds: float = 120
    """The time for one call of a tool, and for making the tools, their `state` and their `close`."""
    usual_calls = 1
    """How many model calls a task typically takes, for the estimate that `validate` gives."""
    usual_turns = 5
    """For that estimate, how many messages a task's simulated user typically sends."""
    known_rows: KnownRows | None = None
    """The rows of the seed's earlier runs. The run sets this before `load`."""
    earlier: Dataset | None = None
    """In a successor, the data of the run that it continues, for `load` to add to. The run sets this too."""

    def __init__(self, options: Any) -> None:
        self.options = options
        self.facts: Json = {}
        self.has_grader = False
        self.has_containers = False
        self.attachment: Callable[[str], Awaitable[bytes]]

    @property
    def judges(self) -> Sequence[str]:
        """The models that grading calls. A run that lacks one is refused before it begins."""
        return ()

    @property
    def rubric(self) -> str | None:
        """What grading looks for in every answer, in words that editors may read."""
        return None

    @property
    def cautions(self) -> Sequence[str]:
        """How a score in this domain could mislead. Every verdict lists these."""
        return ()

    @property
    def checks_verifiers(self) -> bool:
        """Whether a run checks a task's reference answer before it blames a low score on the agent."""
        return self.has_containers and type(self).reference_answer is not Domain.reference_answer

    def earlier_splits(self, tasks: Sequence[Task]) -> dict[str, Split]:
        """For `load`: by id, the splits that tasks had in the seed's earlier runs. Give it all tasks at once."""
        return self.known_rows.splits_of(tasks) if self.known_rows else {}

    @abstractmethod
    def load(self, data: Path | None, seed: int) -> Dataset:
        """Makes the tasks, once for each run. If the data is wrong, raise BadInput with the problem and the fix."""

    def load_more(self, data: Path, example: Task) -> Dataset:
        """For `eval --data`: further tasks like the run's `example`. All are scored, whatever their split."""
        return self.load(data, 0)

    def masked_copy(self, data: Path, seed: int) -> bytes | None:
        """For data that may hold credentials: a file without them, from which `load` makes the same tasks.

        `submit` uploads it in place of the data.
        """
        return None

    def recognizes(self, data: Path) -> bool:
        """For `init`: whether the data is plainly meant for this domain, even if it has faults."""
        return False

    def columns(self, data: Path) -> Sequence[str]:
        """For `evolve`: the names of the data's columns, if it is a table."""
        return ()

    def recorded_prompt(self, data: Path) -> str | None:
        """For `init`: the prompt that the agent had when this data was recorded, if the data shows it."""
        return None

    def guess_options(self, data: Path) -> Sequence[Guess]:
        """For `init`: the options that this data seems to need, beyond those that are set."""
        return ()

    def check_machine(self) -> str | None:
        """What this machine lacks to run the domain's own code, if anything. Called before any sandbox starts."""
        return None

    async def check_sandbox(self, handle: Handle) -> str | None:
        """What the sandbox lacks, if anything. The run then stalls instead of scoring 0."""
        return None

    async def set_up(self, task: Task, handle: Handle) -> None:
        """Readies a task's fresh container, before any agent code is in it and before the agent's time begins."""
        return

    @property
    def has_tools(self) -> bool:
        return type(self).tools is not Domain.tools

    @property
    def has_user(self) -> bool:
        return type(self).user is not Domain.user

    def tools(self, task: Task) -> object:
        """Fresh tools for one trial: a Toolbox, or an object. Its public methods but `state` and `close` are tools."""
        return None

    def user(self, task: Task, tools: Any) -> User | None:
        """The simulated user of one trial. `tools` is what `tools` returned for that trial."""
        return None

    async def attempt(self, task: Task, handle: Handle) -> Any:
        """The agent's answer, as anything that JSON can hold."""
        return await handle.ask(task.inputs)

    def attempt_conditions(self, task: Task) -> Any:
        """As JSON, all that `attempt`, `set_up`, `tools` and `user` read, but for the task's inputs and scenario.

        A successor reuses an answer only if this is unchanged. None stands for the whole task, the options and the
        facts. Leave out what only grading reads, so that a new label or rubric does not cost a new attempt.
        """
        return None

    async def answer_left(self, task: Task, handle: Handle) -> Any:
        """Reads the answer from a task's container after the agent crashed or was stopped. None scores 0."""
        return None

    @abstractmethod
    async def grade(self, task: Task, answer: Any, handle: Handle) -> Grade:
        """Grades an answer. The answer is untrusted, and may be of any type."""

    def expected(self, task: Task) -> str | None:
        """The label that meta agents see beside a train task, if they may see one."""
        return None

    def lenient_score(self, task: Task, answer: Any) -> float | None:
        """For the `Lenient` control: the score with formatting forgiven. The answer is None if the agent gave none."""
        return None

    def shown(self, answer: Any) -> Any:
        """The part of an answer that is stored in results, and that meta agents see for a train task."""
        return answer

    def report(self, results: Sequence[TaskResult]) -> Json:
        """Figures beside the mean score, such as precision and recall, for one agent on one split."""
        return {}

    async def reference_answer(self, task: Task, handle: Handle) -> Any:
        """For `domain check`: a right answer, as `attempt` would return it, or None if none is known."""
        return task.hidden

    async def empty_answer(self, task: Task, handle: Handle) -> Any:
        """For `domain check`: the answer of an agent that does nothing."""
        return ""

    def check_grades(self, reference: Grade | None, empty: Grade) -> str | None:
        """For `domain check`: what is wrong with the grades of those two answers, if anything."""
        if reference and reference.score != 1:
            return f"the reference answer scores {reference.score:g}. {reference.feedback}"
        return f"an empty answer scores {empty.score:g}. {empty.feedback}" if empty.score else None
