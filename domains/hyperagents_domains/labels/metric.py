"""A `labels` table that the user's own function grades. `hyperagents.evolve` writes the subclass."""

import copy
import inspect
import json
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from hyperagents.domain import BadInput, Dataset, Grade, GraderFailure, Handle, Task, TaskResult
from hyperagents.runtime.threads import Hung, OwnThread
from hyperagents_domains.labels.domain import Labels, other_columns
from hyperagents_domains.labels.options import LabelsOptions
from hyperagents_domains.labels.scorers import as_text
from hyperagents_domains.tables import SPLIT_COLUMN, Row, Table, column_key, read_splits

# A score may be outside 0 to 1 by this much, from rounding in sums and cosines, even in float32.
ROUNDING = 1e-4


class MetricOptions(LabelsOptions):
    typed_rows: bool = False
    """Whether the metric gets a JSON Lines file's rows as JSON has them, and not as text."""
    text_answers: bool = False
    """Whether the metric gets each answer as text, even one that the model wrote as a number."""
    metric_seconds: Annotated[float, Field(gt=0)] = 120
    """The time for one call of the metric."""


class ByMetric(Labels):
    options_type = MetricOptions
    options: MetricOptions
    compares_labels = False

    @staticmethod
    @abstractmethod
    def metric(*arguments: Any, **keywords: Any) -> Any:
        """Takes a row and an answer, and perhaps the trajectory."""

    @property
    def names_its_inputs(self) -> bool:
        """Whether the options say which columns the agent gets."""
        return bool(self.options.label or self.options.inputs)

    def load(self, data: Path | None, seed: int) -> Dataset:
        if not self.names_its_inputs:
            raise BadInput(
                "options.inputs: without a label, any column may hold the answer; name those that the agent gets"
            )
        if self.options.rating:
            raise BadInput("options.rating: ratings check a judge, and a metric grades here; remove it or the metric")
        return super().load(data, seed)

    def load_more(self, data: Path, example: Task) -> Dataset:
        more, dataset = self.for_more(data, example), super().load_more(data, example)
        table, _ = read_splits(data, more.options.required_columns, more.options.reading)
        return replace(dataset, splits={"test": more._as_stored(dataset.splits["test"], table, data)})

    async def grade(self, task: Task, answer: Any, handle: Handle) -> Grade:
        given = as_text(answer) if self.options.text_answers else answer
        call = partial(self.metric, copy.deepcopy(task.hidden["row"]), given)
        if parameter := _trajectory_parameter(self.metric):
            own, is_positional = handle.trajectory, parameter.kind is parameter.POSITIONAL_ONLY
            call = partial(call, own) if is_positional else partial(call, **{parameter.name: own})
        try:
            with closing(OwnThread()) as thread:
                found = await thread.call(call, self.options.metric_seconds)
            return _within_range(_as_grade(found))
        except Hung:
            fix = "fix it, or start a new run with a higher metricSeconds in options"
            raise GraderFailure(f"the metric did not return within {self.options.metric_seconds:g} s; {fix}") from None

    def expected(self, task: Task) -> str | None:
        """While the table is being divided into splits, `hidden` is still only the label."""
        return (task.hidden["label"] or None) if isinstance(task.hidden, dict) else super().expected(task)

    def lenient_score(self, task: Task, answer: Any) -> None:
        return None

    async def reference_answer(self, task: Task, handle: Handle) -> Any:
        return self.expected(task)

    def report(self, results: Sequence[TaskResult]) -> dict[str, Any]:
        return {}

    def _with_label_only(self, stored: Task) -> Task:
        return replace(stored, hidden=stored.hidden["label"])

    def _earlier_inputs(self, earlier: Dataset, table: Table, inputs: Sequence[str]) -> list[str]:
        """The metric may read any column that every earlier row had."""
        theirs = super()._earlier_inputs(earlier, table, inputs)
        rows = [task.hidden["row"] for tasks in earlier.splits.values() for task in tasks]
        needed = [name for name in rows[0] if column_key(name) != SPLIT_COLUMN and all(row.get(name) for row in rows)]
        if not table.columns.keys() >= set(map(column_key, needed)):
            raise other_columns(list(table.columns.values()), needed)
        return theirs

    def _as_stored(self, tasks: Sequence[Task], table: Table, data: Path) -> Sequence[Task]:
        is_typed = self.options.typed_rows and data.suffix == ".jsonl"
        lines = data.read_bytes().splitlines() if is_typed else []

        def whole(row: Row) -> Any:
            if is_typed and row.place.startswith("line "):
                return json.loads(lines[int(row.place.removeprefix("line ")) - 1])
            return {name: row[name] for name in table.columns.values()}

        rows = zip(tasks, table.rows, strict=True)
        return [replace(task, hidden={"label": self.expected(task), "row": whole(row)}) for task, row in rows]


def _trajectory_parameter(metric: Callable[..., Any]) -> inspect.Parameter | None:
    """A third parameter. One with a default is the metric's own setting, unless it is named `trajectory`."""
    try:
        others = list(inspect.signature(metric).parameters.values())[2:]
    except ValueError:  # a built-in function may have no signature
        return None
    named = (each for each in others if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD))
    return next((each for each in named if each.default is each.empty or each.name == "trajectory"), None)


def _within_range(grade: Grade) -> Grade:
    with suppress(TypeError, ValueError):  # a score that is not a number is refused later
        if -ROUNDING <= (score := float(grade.score)) <= 1 + ROUNDING:
            return replace(grade, score=min(1.0, max(0.0, score)))
    return grade


def _as_grade(found: Any) -> Grade:
    match found:
        case Grade():
            return found
        case (score, feedback) | {"score": score, "feedback": feedback}:
            return Grade(score, feedback=as_text(feedback))
        case {"score": score}:
            return Grade(score)
        case None | str() | Mapping() | tuple() | list():
            raise GraderFailure(f"the metric must return a score from 0 to 1, or (score, feedback); not {found!r:.80}")
    return Grade(found)
