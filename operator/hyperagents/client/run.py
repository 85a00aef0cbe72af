"""A run, as Python programs, the commands and the page see it."""

from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from hyperagents.api.base import BadInput, Json
from hyperagents.api.run import Best, RunStatus
from hyperagents.api.spec import RunSpec
from hyperagents.api.steering import Change
from hyperagents.api.verdict import Verdict
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Bucket, Damaged
from hyperagents.client.blocking import run_blocking
from hyperagents.client.editors import editor_rows
from hyperagents.client.locate import RunLocation, locate
from hyperagents.client.names import agent_named
from hyperagents.client.renewal import how_to_renew
from hyperagents.client.trials import COLUMNS, trial_rows
from hyperagents.client.wording import OFFLINE_NOTICE, money, sentence, uses_offline, visible

if TYPE_CHECKING:
    import pyarrow

    from hyperagents.client.messages import Asker
    from hyperagents.client.ship.branch import Shipped
    from hyperagents.records.trajectory import Trajectory

P = ParamSpec("P")
T = TypeVar("T")


class Run:
    """A run as it was when it was loaded. Load it again to see what has happened since."""

    def __init__(self, objects: RunObjects, location: RunLocation) -> None:
        self.objects = objects
        self.location = location
        self._askers: dict[tuple[str, str | None], Asker] = {}

    def __repr__(self) -> str:
        return f"<Run {self.name}: {self.status.phase}>"

    def __str__(self) -> str:
        """A summary of the run's state, with the verdict's objections and cautions."""
        status, verdict = self.status, self.verdict
        if status.phase != "Succeeded" or not verdict:
            return visible(f"{status.phase}: {status.message}")
        lines = [sentence(status.message)]
        if renewal := how_to_renew(status, self.location):
            return visible(f"{lines[0]}\n{renewal}")
        lines += [
            f"Against {c.name}, which scores {c.score:.3f}: {c.result}."
            for c in verdict.controls
            if c.score is not None
        ]
        lines += map(sentence, verdict.about_judges)
        lines += [f"Not convincing: {sentence(each)}" for each in verdict.objections if verdict.generation]
        lines += [f"Caution: {sentence(each)}" for each in verdict.cautions]
        lines.append(f"Spent {money(status.spend)}.")
        if uses_offline(self.spec):
            lines.append(OFFLINE_NOTICE)
        return visible("\n".join(lines))

    @property
    def name(self) -> str:
        return self.objects.run.name

    @property
    def spec(self) -> RunSpec:
        return self.objects.run.spec

    @property
    def status(self) -> RunStatus:
        return self.objects.run.status

    @property
    def verdict(self) -> Verdict | None:
        """The verdict from when the search last ended. Its `outdated` is set if the best agent has changed since."""
        return self.status.verdict

    @property
    def best(self) -> Best | None:
        """None until an agent has a score."""
        return self.status.best

    @property
    def prompt(self) -> str:
        """The best agent's `prompt.md`."""
        from hyperagents.agents.prompt import ENCODING
        from hyperagents.client.export import agent_files

        if not (file := self.read(agent_files, agent_named(self.objects, "best")).get("prompt.md")):
            raise BadInput("the best agent has no prompt.md; `save(folder)` gives all of its files")
        return file.content.decode(ENCODING, errors="replace")

    def messages(self, row: Mapping[str, Any], agent: int | str = "best", domain: str | None = None) -> list[Json]:
        """The messages that a text agent sends for this row, just as in its trials."""
        from hyperagents.client.messages import load_asker

        index = agent_named(self.objects, str(agent))
        if (key := (self.objects.lineage(index)[-1], domain)) not in self._askers:
            self._askers[key] = self.read(load_asker, index, domain)
        return self._askers[key].messages(row)

    def save(self, folder: str | Path, agent: int | str = "best") -> Path:
        """Writes an agent's files into a new folder, to use them or to edit them for `add`."""
        from hyperagents.client.export import export_agent

        self.read(export_agent, agent_named(self.objects, str(agent)), Path(folder).expanduser())
        return Path(folder).expanduser()

    def ship(
        self,
        repo: str | Path,
        branch: str | None = None,
        *,
        agent: int | str = "best",
        path: str | Path | None = None,
        pr: bool = False,
        unconvincing: bool = False,
    ) -> "Shipped":
        """Commits the task agent's changes to a new branch of the repository, with the verdict as the message.

        `path` is the agent's folder or prompt file in `repo`, where that is not found. `pr` pushes the branch and opens
        a pull request. Raises BadInput for a conflict, and without `unconvincing` for an agent that is not convincing.
        """
        from hyperagents.client.python_words import SHIP_WORDS
        from hyperagents.client.ship.branch import Request, ship

        now = load_from(self.location)  # somebody may have quarantined the agent since this object was loaded
        request = Request(Path(repo).expanduser(), agent_named(now.objects, str(agent)), branch, path, pr, unconvincing)
        with SHIP_WORDS.in_errors():
            return now.read(ship, self.location, request)

    def to_mlflow(self, experiment: str = "hyperagents") -> str:
        """Logs the run to the MLflow server in MLFLOW_TRACKING_URI, and returns its id there."""
        from hyperagents.client.mlflow_export import export_mlflow

        return export_mlflow(self.objects, str(self), self.save, experiment)

    def agents(self) -> "pyarrow.Table":
        """A row for each agent, the seed first. `score` is null where the agent has none of its own."""
        import pyarrow  # slow to import, and no command needs it

        columns = {
            "agent": pyarrow.int64(),
            "parent": pyarrow.int64(),
            "outcome": pyarrow.string(),
            "score": pyarrow.float64(),
            "commit": pyarrow.string(),
            "changed_meta_agent": pyarrow.bool_(),
            "tokens": pyarrow.int64(),
            "usd": pyarrow.float64(),
            "message": pyarrow.string(),
            "score_basis": pyarrow.string(),
            "editor": pyarrow.string(),
            "made_by": pyarrow.string(),
            "inherits_from": pyarrow.int64(),
            "earlier_run": pyarrow.string(),
            "earlier_agent": pyarrow.int64(),
        }
        rows = [
            {
                "agent": agent.spec.index,
                "parent": agent.spec.parent,
                "outcome": agent.status.outcome,
                "score": agent.status.score,
                "commit": agent.status.commit,
                "changed_meta_agent": agent.status.changed_meta_agent,
                "tokens": agent.status.spend.tokens,
                "usd": agent.status.spend.usd,
                "message": agent.status.message,
                "score_basis": agent.status.score_basis,
                "editor": agent.status.editor,
                "made_by": agent.status.made_by,
                "inherits_from": agent.status.inherits_from,
                "earlier_run": agent.spec.inherited and agent.spec.inherited.run,
                "earlier_agent": agent.spec.inherited and agent.spec.inherited.index,
            }
            for agent in self.objects.generations
        ]
        return pyarrow.Table.from_pylist(rows, pyarrow.schema(columns))

    def editors(self) -> "pyarrow.Table":
        """A row for each version of the editor, the seed's first.

        `gain` is its children's mean gain over their parents, and `low` and `high` are a 95% interval for that.
        `tokens` and `usd` are what it cost to make and score them.
        """
        import pyarrow

        columns = {
            "editor": "string",
            "first_agent": "int64",
            "children": "int64",
            "gain": "float64",
            "low": "float64",
            "high": "float64",
            "tokens": "int64",
            "usd": "float64",
        }
        rows = [vars(row) | dict(row.spend) for row in editor_rows(self.objects)]
        return pyarrow.Table.from_pylist(rows, pyarrow.schema(columns.items()))

    def trials(self) -> "pyarrow.Table":
        """A row for each trial that is stored now. It has held-out labels and answers, so keep it from agents."""
        import pyarrow

        rows = self.read(trial_rows)
        metrics = dict.fromkeys(sorted({name for row in rows for name in row} - COLUMNS.keys()), "float64")
        return pyarrow.Table.from_pylist(rows, pyarrow.schema((COLUMNS | metrics).items()))

    def trajectory(self, task: str, agent: int | str = "best", domain: str | None = None) -> "Trajectory":
        """What an agent said and did on a task of `trials`. Of several trials, it is the first that `logs` shows."""
        from hyperagents.client.scores import task_trajectory

        return self.read(task_trajectory, agent_named(self.objects, str(agent)), str(task), domain)

    def hint(self, text: str) -> None:
        """Gives this hint to all later edits. Like every steering method, it also reloads this object."""
        self._steer(lambda steer: steer.hint(self.objects, text))

    def unhint(self, text: str) -> None:
        self._steer(lambda steer: steer.unhint(self.objects, text))

    def quarantine(self, agent: int | str) -> None:
        """Excludes the agent and its descendants from being parents or the best agent."""
        self._steer(lambda steer: steer.quarantine(self.objects, agent))

    def release(self, agent: int | str) -> None:
        self._steer(lambda steer: steer.release(self.objects, agent))

    def add(self, folder: str | Path, parent: int | str, name: str | None = None) -> list[str]:
        """Adds your own edit of `parent` as a child, by copying `folder`. Returns notices about files left out."""
        said: list[str] = []
        self._steer(lambda steer: self.read(steer.addition, Path(folder), parent, name, said))
        return said

    def set_patience(self, children: int | None) -> None:
        """Ends the search after this many children without a new best."""
        self._steer(lambda steer: steer.patience(self.objects, children))

    def note_look(self) -> None:
        """Records that the test split was revealed, which is one look. Call it before you read test tasks."""
        self._steer(lambda steer: steer.look(self.objects))

    def _steer(self, make: Callable[[ModuleType], Change]) -> None:
        from hyperagents.client import steer  # slow to import

        def made_now() -> tuple[RunObjects, Change]:
            self.objects = objects = load_from(self.location).objects
            return objects, make(steer)

        steer.require_steerable(self.location)
        steer.carry_out(self.location, made_now)
        self.objects = load_from(self.location).objects

    def has_engine(self) -> bool | None:
        """Whether `hyperagents run` is at work in the run's folder now. None for a run that is not in a folder."""
        return self.location.has_engine()

    def is_at_rest(self) -> bool:
        """Whether the search has stopped. If so, an agent without an outcome was interrupted."""
        return self.status.phase in ("Succeeded", "Failed", "Suspended") or self.has_engine() is False

    def read(
        self,
        reader: Callable[Concatenate[RunObjects, Bucket, P], Coroutine[Any, Any, T]],
        *arguments: P.args,
        **keywords: P.kwargs,
    ) -> T:
        """Calls one of the client's readers, such as `cost.load_cost`, with the run's objects and its archive."""
        with damage_as_bad_input(), self.location.archive(self.objects.run) as bucket:
            return run_blocking(reader(self.objects, bucket, *arguments, **keywords))


def load(run: str | Path, namespace: str | None = None) -> Run:
    """Reads a run from its output folder, from a bucket URL, or by its name from the current cluster.

    Raises BadInput if there is no such run.
    """
    return load_from(locate(run, namespace))


def load_from(location: RunLocation) -> Run:
    with damage_as_bad_input():
        return Run(run_blocking(location.objects()), location)


@contextmanager
def damage_as_bad_input() -> Iterator[None]:
    try:
        yield
    except Damaged as damage:
        raise BadInput(str(damage)) from None
