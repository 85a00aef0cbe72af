"""The `labels` domain: the agent gets a row's inputs, and must answer with its label."""

import json
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from hyperagents.domain import BadInput, Dataset, Domain, Grade, Handle, Options, Split, Task
from hyperagents_domains.labels.splits import SPLITS, in_fair_order, in_thirds
from hyperagents_domains.labels.table import Row, column_key, read_table

SPLIT_COLUMN = "split"
SPLIT_NAMES: dict[str, Split] = {
    **{split: split for split in SPLITS},
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "dev": "validation",
    "testing": "test",
}
# With more labels than this they are free text, and any answer is of the right form.
MOST_CLASSES = 100
FEW_TEST_TASKS = 30


class LabelsOptions(Options):
    label: str = "label"
    """The column with the right answer."""
    inputs: Annotated[list[str], Field(min_length=1)] | None = None
    """The columns that the agent gets. Default: all but the label, the id and the split."""
    id: str | None = None
    """A column that names each row. Default: the row's number."""


def normal(answer: Any) -> str:
    text = answer if isinstance(answer, str) else json.dumps(answer)
    return unicodedata.normalize("NFC", text).strip().casefold()


class Labels(Domain):
    options_type = LabelsOptions
    options: LabelsOptions

    def load(self, data: Path | None, seed: int) -> Dataset:
        if data is None:
            raise BadInput("data: this domain needs a table; name a CSV, TSV or JSON Lines file")
        options = self.options
        required = {options.label: "label"} | dict.fromkeys(options.inputs or (), "inputs")
        table = read_table(data, required | ({options.id: "id"} if options.id else {}))
        inputs = self._inputs(table.columns)
        tasks = [self._task(number, row, inputs) for number, row in enumerate(table.rows, 1)]

        def label(task: Task) -> str:
            return normal(task.hidden)

        splits: dict[Split, list[Task]] = {split: [] for split in SPLITS}
        if SPLIT_COLUMN in table.columns and SPLIT_COLUMN not in map(column_key, required):
            for row, task in zip(table.rows, tasks, strict=True):
                splits[_split_of(row)].append(task)
        else:
            splits = in_thirds(tasks, label, seed)
        labels = Counter(map(label, tasks))
        classes = sorted(labels) if len(labels) <= min(MOST_CLASSES, len(tasks) / 2) else None
        ordered = {split: in_fair_order(each, label, seed) for split, each in splits.items()}
        return Dataset(ordered, facts={"classes": classes}, notes=_notes(splits, labels))

    async def grade(self, task: Task, answer: Any, handle: Handle) -> Grade:
        given, classes = "" if answer is None else normal(answer), self.facts["classes"]
        return Grade(float(given == normal(task.hidden)), valid=given in classes if classes else bool(given))

    def expected(self, task: Task) -> str:
        return str(task.hidden)

    def _inputs(self, columns: Mapping[str, str]) -> list[str]:
        label = column_key(self.options.label)
        others = (label, column_key(self.options.id or ""), SPLIT_COLUMN)
        inputs = self.options.inputs or [name for key, name in columns.items() if key not in others]
        if label in map(column_key, inputs):
            raise BadInput(
                f"options.inputs: {self.options.label!r} is the label, so it gives the answer away; remove it"
            )
        if "domain" in inputs:
            raise BadInput("options.inputs: every task has its own `domain` input; leave that column out, or rename it")
        if not inputs:
            raise BadInput("data: the table has only a label; add a column for the agent to read")
        return inputs

    def _task(self, number: int, row: Row, inputs: Sequence[str]) -> Task:
        if not (label := row.cells.get(column_key(self.options.label))):
            raise BadInput(f"data: {row.place} has nothing under {self.options.label!r}; fill it in or remove the row")
        name = row.cells.get(column_key(self.options.id), "") if self.options.id else str(number)
        return Task(name, {column: row.cells.get(column_key(column), "") for column in inputs}, label)


def _split_of(row: Row) -> Split:
    written = row.cells.get(SPLIT_COLUMN, "")
    if not (split := SPLIT_NAMES.get(written.casefold())):
        raise BadInput(f"data: {row.place} has the split {written!r:.60}; write train, validation or test")
    return split


def _notes(splits: Mapping[Split, Sequence[Task]], labels: Counter[str]) -> list[str]:
    notes = [
        f"always answering {label!r:.60} would score {n / labels.total():.2f}" for label, n in labels.most_common(1)
    ]
    homes: dict[tuple[str, ...], dict[Split, str]] = defaultdict(dict)
    for split, tasks in splits.items():
        for task in tasks:
            homes[tuple(task.inputs.values())].setdefault(split, task.id)
    if shared := [" and ".join(ids.values()) for ids in homes.values() if len(ids) > 1]:
        notes.append(f"{len(shared)} inputs are in more than one split, which flatters scores (as rows {shared[0]})")
    if 0 < len(splits["test"]) < FEW_TEST_TASKS:
        notes.append(f"with {len(splits['test'])} test tasks, only a very large gain can be told from chance")
    return notes
