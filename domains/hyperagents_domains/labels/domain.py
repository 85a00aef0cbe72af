"""The `labels` domain: the agent gets a row's inputs, and must answer with its label."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from hyperagents.domain import BadInput, Dataset, Domain, Grade, Handle, Options, Split, Task, TaskResult
from hyperagents_domains.labels import scorers
from hyperagents_domains.labels.report import classification_report, data_notes
from hyperagents_domains.labels.splits import as_given, in_fair_order, in_thirds, label_of
from hyperagents_domains.tables import Row, column_key, read_splits
from hyperagents_domains.tables.files import SPLIT_COLUMN

# With more labels than this they are free text, and any answer is of the right form.
MOST_CLASSES = 100


class LabelsOptions(Options):
    label: str = "label"
    inputs: Annotated[list[str], Field(min_length=1)] | None = None
    id: str | None = None
    sheet: str | None = None
    scorer: Literal["exact", "numeric", "judge"] = "exact"
    tolerance: Annotated[float, Field(ge=0)] = 0
    relative_tolerance: Annotated[float, Field(ge=0)] = 0
    rubric: str | None = None


class Classification(Domain):
    """Grades by exact match, with a task's label as its `hidden`."""

    async def grade(self, task: Task, answer: Any, handle: Handle) -> Grade:
        return scorers.exact(answer, task.hidden, self.facts["classes"])

    def expected(self, task: Task) -> str:
        return str(task.hidden)

    def report(self, results: Sequence[TaskResult]) -> dict[str, Any]:
        return classification_report(results) if self.facts["classes"] else {}


class Labels(Classification):
    options_type = LabelsOptions
    options: LabelsOptions

    @property
    def judges(self) -> Sequence[str]:
        return ["judge"] if self.options.scorer == "judge" else []

    def load(self, data: Path | None, seed: int) -> Dataset:
        options = self.options
        if data is None:
            raise BadInput("data: this domain needs a table; name a CSV, JSON Lines, xlsx or Parquet file")
        for option, scorer in (("tolerance", "numeric"), ("relativeTolerance", "numeric"), ("rubric", "judge")):
            if options.wire().get(option) and options.scorer != scorer:
                raise BadInput(f"options.{option}: it has no effect on this scorer; set scorer: {scorer}, or remove it")
        required = {options.label: "options.label"} | dict.fromkeys(options.inputs or (), "options.inputs")
        table, fixed = read_splits(data, required | ({options.id: "options.id"} if options.id else {}), options.sheet)
        inputs = self._inputs(table.columns)
        tasks = [self._task(number, row, inputs) for number, row in enumerate(table.rows, 1)]
        if tasks and not any(any(task.inputs.values()) for task in tasks):
            raise BadInput(
                f"options.inputs: no row has anything under {', '.join(map(repr, inputs))}; name other columns"
            )
        splits: Mapping[Split, Sequence[Task]] = as_given(tasks, fixed) if fixed else in_thirds(tasks, seed)
        labels = Counter(map(label_of, tasks))
        has_classes = options.scorer == "exact" and len(labels) <= min(MOST_CLASSES, len(tasks) / 2)
        return Dataset(
            {split: in_fair_order(each, seed) for split, each in splits.items()},
            facts={"classes": sorted(labels) if has_classes else None},
            notes=data_notes(splits, labels),
        )

    async def grade(self, task: Task, answer: Any, handle: Handle) -> Grade:
        if self.options.scorer == "numeric":
            return scorers.numeric(answer, task.hidden, self.options.tolerance, self.options.relative_tolerance)
        if self.options.scorer == "judge":
            return await scorers.judged(answer, task, self.options.rubric, handle)
        return await super().grade(task, answer, handle)

    def _inputs(self, columns: Mapping[str, str]) -> list[str]:
        label = column_key(self.options.label)
        others = (label, column_key(self.options.id or ""), SPLIT_COLUMN)
        inputs = self.options.inputs or [name for key, name in columns.items() if key not in others]
        if label in map(column_key, inputs):
            raise BadInput(f"options.inputs: {self.options.label!r} is the label and gives the answer away; remove it")
        if "domain" in inputs:
            raise BadInput("options.inputs: every task has its own `domain` input; leave that column out, or rename it")
        if not inputs:
            raise BadInput("data: the table has only a label; add a column for the agent to read")
        return inputs

    def _task(self, number: int, row: Row, inputs: Sequence[str]) -> Task:
        if not (label := row[self.options.label]):
            raise BadInput(f"data: {row.place} has nothing under {self.options.label!r}; fill it in or remove the row")
        if self.options.scorer == "numeric" and (scorers.number(label) is None or "," in label):
            # 1,234 is one number in London and another in Paris.
            raise BadInput(f"data: {row.place} has the label {label!r:.60}; write it as a plain number, such as 1234.5")
        name = row[self.options.id] if self.options.id else str(number)
        return Task(name, {column: row[column] for column in inputs}, label)
