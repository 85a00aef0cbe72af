"""A table whose rows are conversations, with tools or a simulated user. `hyperagents.evolve` writes the subclass."""

import copy
import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field

from hyperagents.agents import placeholders
from hyperagents.domain import BadInput, Dataset, Handle, Task, User, did_you_mean
from hyperagents_domains.labels.domain import NO_LABEL
from hyperagents_domains.labels.inputs import InputReader
from hyperagents_domains.labels.metric import ByMetric, MetricOptions
from hyperagents_domains.tables import Row, Table, column_key, read_splits

USUAL_LABEL = "label"


class ConversationOptions(MetricOptions):
    user: Annotated[str, Field(min_length=1)] | None = None
    """The simulated user's scenario. A row's cells replace the names of their columns in braces."""
    user_turns: Annotated[int, Field(ge=1)] | None = None
    """The most messages that the simulated user sends."""


class Conversations(ByMetric):
    options_type = ConversationOptions
    options: ConversationOptions
    given_tools: ClassVar[type | Sequence[Callable[..., Any]] | None] = None

    def __init__(self, options: ConversationOptions) -> None:
        super().__init__(options)
        self.usual_turns = min(self.usual_turns, options.user_turns or User.turns)

    @property
    def has_tools(self) -> bool:
        return self.given_tools is not None

    @property
    def has_user(self) -> bool:
        return self.options.user is not None

    def tools(self, task: Task) -> object:
        if (given := self.given_tools) is None:
            return None
        if not isinstance(given, type):
            return type("Functions", (), {each.__name__: staticmethod(each) for each in given})()
        own = _with_own_attributes(given)
        return own(task.hidden["row"]) if inspect.signature(given).parameters else own()

    def user(self, task: Task, tools: Any) -> User | None:
        if task.scenario is None:
            return None
        return User(task.scenario, turns=self.options.user_turns or User.turns)

    def attempt_conditions(self, task: Task) -> Any:
        given = self.given_tools
        gets_row = isinstance(given, type) and inspect.signature(given).parameters
        return [task.hidden["row"] if gets_row else None, self.options.user_turns]

    def load(self, data: Path | None, seed: int) -> Dataset:
        if self.options.user_turns and not self.options.user:
            raise BadInput("options.userTurns: it has no effect without a simulated user; remove it")
        if data:
            self.options = self._options_for(data)
        return super().load(data, seed)

    def for_more(self, data: Path, example: Task) -> Self:
        more = super().for_more(data, example)
        more.options = more._options_for(data)
        return more

    async def reference_answer(self, task: Task, handle: Handle) -> None:
        """A label does not say how to hold the conversation."""
        return

    @property
    def names_its_inputs(self) -> bool:
        return bool(self.options.inputs or self.options.user)

    def _options_for(self, data: Path) -> ConversationOptions:
        """Checks the scenario against the table's columns. The usual label column may be absent."""
        options = self.options
        table, _ = read_splits(data, {}, options.reading)
        columns, given = list(table.columns.values()), {column_key(name) for name in options.inputs or ()}
        if options.user is not None and not self._scenario_columns(columns):
            meant = options.user if column_key(options.user) in table.columns else columns[0] if columns else "column"
            fix = f"put a column's name in braces, as in {{{meant}}}"
            raise BadInput(f"options.user: it names no column, so every task would have the same user; {fix}")
        for name, written in self._scenario_columns(columns).items():
            if column_key(name) not in table.columns:
                raise BadInput(f"options.user: it has {written}, which is no column; {did_you_mean(name, columns)}")
            if column_key(name) in given:
                fix = "take it out of the prompt and the inputs, or copy what the agent may know to another column"
                raise BadInput(f"options.user: the column {name!r} is for the simulated user alone; {fix}")
        is_absent = options.label == USUAL_LABEL and USUAL_LABEL not in table.columns
        return options.but(label=NO_LABEL) if is_absent else options

    def _scenario_columns(self, columns: Sequence[str]) -> dict[str, str]:
        text = self.options.user or ""
        return placeholders.lookalikes(text) | placeholders.used_in(text, columns)

    def _inputs(self, table: Table) -> list[str]:
        """No column is an input by default, since any may hold the scenario, the tools' state or the goal."""
        return super()._inputs(table) if self.options.inputs else []

    def _tasks(self, rows: Sequence[Row], inputs: Sequence[str], reader: InputReader) -> list[Task]:
        if not (text := self.options.user):
            return super()._tasks(rows, inputs, reader)
        written = {placeholders.name_in(each[0]) for each in placeholders.PLACEHOLDER.finditer(text)}
        named = sorted(name for name in written if any(column_key(name) in row.cells for row in rows))
        if blank := next((row for row in rows if not any(row[name] for name in named)), None):
            raise BadInput(f"data: {blank.place} has nothing for the simulated user's scenario; fill it or remove it")
        return [
            replace(task, scenario=placeholders.filled(text, {name: row[name] for name in named}))
            for task, row in zip(super()._tasks(rows, inputs, reader), rows, strict=True)
        ]

    def _columns_used(self, table: Table, inputs: Sequence[str], images: Sequence[str]) -> str:
        roles = {
            "inputs": ", ".join(inputs),
            "images": ", ".join(images),
            "for the simulated user": ", ".join(self._scenario_columns(list(table.columns.values()))),
            "label": self.options.label,
        }
        whole = "the tools and the metric get" if self.has_tools else "the metric gets"
        return "; ".join([*(f"{role}: {names}" for role, names in roles.items() if names), f"{whole} the whole row"])


def _with_own_attributes(kind: type) -> type:
    """A list, dict or set in a class's body would otherwise be state that all trials share."""
    members = ((name, inspect.getattr_static(kind, name)) for name in dir(kind) if not name.startswith("__"))
    shared = {name: value for name, value in members if isinstance(value, list | dict | set)}
    return type(kind.__name__, (kind,), copy.deepcopy(shared)) if shared else kind
