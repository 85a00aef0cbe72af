"""A published benchmark read as a `labels` table: fixed columns, fixed labels, and the paper's split sizes."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import Field

from hyperagents.domain import BadInput, Dataset, Options, Split, Task
from hyperagents_domains.labels.domain import Classification
from hyperagents_domains.labels.notes import data_notes
from hyperagents_domains.labels.scorers import normal
from hyperagents_domains.labels.splits import as_given, by_content, in_fair_order, in_thirds, label_of, shuffled_strata
from hyperagents_domains.tables import Row, Table, read_splits


class PresetOptions(Options):
    per_split: Annotated[int, Field(ge=1)] = 100


class Preset(Classification):
    options_type = PresetOptions
    options: PresetOptions

    id_column: ClassVar[str]
    label_column: ClassVar[str]
    input_columns: ClassVar[Mapping[str, str]]
    """Maps each input's name, as the agent gets it, to its column."""
    filter_columns: ClassVar[Sequence[str]] = ()
    classes: ClassVar[Sequence[str]]
    balanced: ClassVar[bool] = False
    """Whether drawn splits have equally many of each label, instead of the data's own shares."""

    def keeps(self, row: Row) -> bool:
        return True

    def read(self, data: Path) -> tuple[Table, Sequence[Split] | None]:
        columns = [self.id_column, self.label_column, *self.input_columns.values(), *self.filter_columns]
        return read_splits(data, dict.fromkeys(columns, "data"))

    def load(self, data: Path | None, seed: int) -> Dataset:
        if data is None:
            raise BadInput("data: this domain needs the benchmark's published file; name it")
        table, fixed = self.read(data)
        rows = table.rows
        kept = [number for number, row in enumerate(rows) if self.keeps(row)]
        tasks = [self._task(rows[number]) for number in kept]
        if fixed:  # in the files' own order, so that the first stage is the paper's
            splits = as_given(tasks, [fixed[number] for number in kept])
        else:
            drawn = in_thirds(self._sample(by_content(tasks), seed), seed, self.earlier_splits(tasks))
            splits = {split: in_fair_order(each, seed) for split, each in drawn.items()}
        splits = {split: each[: self.options.per_split] for split, each in splits.items()}
        labels = Counter(label_of(task) for each in splits.values() for task in each)
        notes = [*table.notes, *data_notes(splits, labels)]
        return Dataset(splits, facts={"classes": list(self.classes)}, notes=notes, origins=table.origins)

    def load_more(self, data: Path, example: Task) -> Dataset:
        table, _ = self.read(data)
        tasks = [self._task(row) for row in table.rows if self.keeps(row)]
        return Dataset({"test": tasks}, facts=self.facts, origins=table.origins)

    def _sample(self, tasks: Sequence[Task], seed: int) -> list[Task]:
        if self.balanced:
            groups = shuffled_strata(tasks, random.Random(seed))
            tasks = [task for round in zip(*groups, strict=False) for task in round]
        return list(tasks if self.balanced else in_fair_order(tasks, seed))[: 3 * self.options.per_split]

    def _task(self, row: Row) -> Task:
        if (label := normal(row[self.label_column])) not in self.classes:
            fix = f"write one of {', '.join(self.classes)}, or remove the row"
            raise BadInput(f"data: {row.place} has {label!r:.60} under {self.label_column!r}; {fix}")
        return Task(row[self.id_column], {key: row[column] for key, column in self.input_columns.items()}, label)
