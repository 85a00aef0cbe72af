"""The `labels` domain: the agent gets a row's inputs, and must answer with its label."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

from hyperagents.domain import BadInput, Dataset, Domain, Grade, Guess, Handle, Split, Task, TaskResult
from hyperagents.records.media import images_in, is_chat
from hyperagents_domains.judging.rubric import grade_by_rubric
from hyperagents_domains.labels import lenient, scorers
from hyperagents_domains.labels.cells import are_wrapped, as_list, read_labels
from hyperagents_domains.labels.guess import guess_options
from hyperagents_domains.labels.inputs import InputReader, is_chat_column, with_last_turns_as_labels
from hyperagents_domains.labels.notes import data_notes, leak_notes, option_hints, rating_notes
from hyperagents_domains.labels.options import LabelsOptions
from hyperagents_domains.labels.ratings import rated_answers
from hyperagents_domains.labels.report import classification_report
from hyperagents_domains.labels.splits import (
    are_classes,
    as_given,
    in_fair_order,
    in_thirds,
    right_answers,
    with_validation,
)
from hyperagents_domains.tables import SPLIT_COLUMN, FloatText, Row, Table, column_key, listed, read_splits

__all__ = ["Classification", "Labels", "LabelsOptions"]

SHOWN_LABELS = "labels"
MOST_SHOWN_LABELS = 1000
NO_LABEL = ""


class Classification(Domain):
    """Grades by exact match, with a task's label as its `hidden`."""

    @property
    def _matching(self) -> dict[str, bool]:
        return {"keep_case": self.facts.get("keepCase", False), "by_value": self.facts.get("byValue", False)}

    async def grade(self, task: Task, answer: Any, handle: Handle) -> Grade:
        return scorers.exact(answer, right_answers(task), self.facts["classes"], **self._matching)

    def lenient_score(self, task: Task, answer: Any) -> float | None:
        return lenient.exact(answer, right_answers(task), self.facts["classes"], **self._matching)

    def expected(self, task: Task) -> str | None:
        return str(right_answers(task)[0])

    async def reference_answer(self, task: Task, handle: Handle) -> Any:
        return right_answers(task)[0]

    def report(self, results: Sequence[TaskResult]) -> dict[str, Any]:
        if not (classes := self.facts["classes"]):
            return {}
        return classification_report(results, partial(scorers.as_label, known=classes, **self._matching))


class Labels(Classification):
    options_type = LabelsOptions
    options: LabelsOptions
    compares_labels: ClassVar[bool] = True

    @property
    def judges(self) -> Sequence[str]:
        return ["judge"] if self.options.scorer == "judge" else []

    @property
    def _has_only_a_rubric(self) -> bool:
        return self.compares_labels and not self.options.label

    def expected(self, task: Task) -> str | None:
        return None if self._has_only_a_rubric else super().expected(task)

    async def reference_answer(self, task: Task, handle: Handle) -> Any:
        return None if self._has_only_a_rubric else await super().reference_answer(task, handle)

    @property
    def rubric(self) -> str | None:
        return self.options.rubric

    def columns(self, data: Path) -> Sequence[str]:
        return list(read_splits(data, {}, self.options.reading)[0].columns.values())

    def guess_options(self, data: Path) -> Sequence[Guess]:
        return guess_options(data, self.options)

    def load(self, data: Path | None, seed: int) -> Dataset:
        options = self.options
        if data is None:
            raise BadInput("data: this domain needs a table; name a CSV, JSON Lines, xlsx or Parquet file")
        options.check()
        if self._has_only_a_rubric:
            _check_without_label(options)
        table, fixed = read_splits(data, options.required_columns, options.reading)
        inputs = self._inputs(table)
        reader = InputReader(data, table.rows, inputs, options)
        tasks = self._tasks(table.rows, inputs, reader)
        whole = self._splits(tasks, fixed, seed)
        splits = {split: in_fair_order(each, seed)[: options.cap(split)] for split, each in whole.items()}

        labels = Counter(scorers.normal(self.expected(task), keep_case=options.case_sensitive) for task in tasks)
        has_classes = options.scorer == "exact" and not options.alternatives and are_classes(labels)
        facts: dict[str, Any] = {"classes": sorted(labels) if has_classes else None}
        # Facts are part of the data's digest, so these are left out where they do not apply.
        if options.case_sensitive:
            facts["keepCase"] = True
        if options.scorer == "exact" and any(isinstance(a, FloatText) for task in tasks for a in right_answers(task)):
            facts["byValue"] = True
        if self.compares_labels and options.scorer == "exact" and are_wrapped(table.rows, options):
            facts["wrapped"] = True

        hints = option_hints(tasks, options, has_classes=has_classes) if self.compares_labels else ()
        notes = [*rating_notes(table.columns.values(), options), *leak_notes(tasks)]
        notes += [*reader.notes, *hints, *table.notes]
        if fixed and not splits["validation"]:
            fix = "to take one from train, set options.validationShare: 0.2"
            notes.append(f"there is no validation split, so the best agent is chosen on rows it learned from; {fix}")
        notes += data_notes(splits, labels if self.compares_labels and options.label else Counter())
        dataset = Dataset(
            self._with_labels_shown(splits, tasks) if options.show_labels else splits,
            facts=facts,
            notes=notes,
            origins=[*table.origins, self._columns_used(table, inputs, reader.image_columns)],
        )
        dataset = reader.images.finished(dataset)
        return replace(dataset, rated=rated_answers(table.rows, dataset, options))

    async def grade(self, task: Task, answer: Any, handle: Handle) -> Grade:
        options, right = self.options, right_answers(task)
        if options.scorer == "judge":
            references = right if options.label else ()
            return await grade_by_rubric(
                handle, options.rubric, task=task, answer=answer, references=references, scale=options.scale
            )
        if options.scorer == "fields":
            return scorers.fields(answer, scorers.as_object(task.hidden) or {}, keep_case=options.case_sensitive)
        if options.scorer == "numeric":
            grade = scorers.numeric(answer, right, options.tolerance, options.relative_tolerance)
        else:
            grade = await super().grade(task, self._unwrapped(answer), handle)
        return replace(grade, feedback=f"Any of these is right: {scorers.as_text(right)}") if len(right) > 1 else grade

    def lenient_score(self, task: Task, answer: Any) -> float | None:
        options = self.options
        if options.scorer == "fields":
            return lenient.fields(answer, scorers.as_object(task.hidden) or {}, keep_case=options.case_sensitive)
        if options.scorer == "numeric":
            return lenient.numeric(answer, right_answers(task), options.tolerance, options.relative_tolerance)
        return super().lenient_score(task, self._unwrapped(answer)) if options.scorer == "exact" else None

    def report(self, results: Sequence[TaskResult]) -> dict[str, Any]:
        return super().report([each.but(prediction=self._unwrapped(each.prediction)) for each in results])

    def load_more(self, data: Path, example: Task) -> Dataset:
        """Loads more tasks with the run's inputs and labels, ignoring the options that chose its own files and rows."""
        more = self.for_more(data, example)
        inputs = more.options.inputs or []
        table, _ = read_splits(data, more.options.required_columns, more.options.reading)
        shown = {name: value for name, value in example.inputs.items() if name not in inputs}
        reader = InputReader(data, table.rows, inputs, more.options)
        tasks = [replace(task, inputs=task.inputs | shown) for task in more._tasks(table.rows, inputs, reader)]
        facts, notes = dict(self.facts), [*leak_notes(tasks), *reader.notes]
        labels = {scorers.normal(self.expected(task), keep_case=self.options.case_sensitive) for task in tasks}
        if facts["classes"] and (new := sorted(labels - set(facts["classes"]))):
            facts["classes"] = sorted([*facts["classes"], *new])
            notes.append(f"the run's own data has no label {listed(new, 5)}")
        return reader.images.finished(Dataset({"test": tasks}, facts=facts, notes=notes, origins=table.origins))

    def for_more(self, data: Path, example: Task) -> Self:
        inputs = [name for name in example.inputs if not (self.options.show_labels and name == SHOWN_LABELS)]
        sheet = self.options.sheet if data.suffix == ".xlsx" else None
        # The agents must get the new rows in the form of the run's own. An empty cell does not show that form.
        chat = "turns" if any(map(is_chat, example.inputs.values())) else "text"
        images = self.options.images
        if images is None and all(example.inputs.values()):
            images = [n for n, value in example.inputs.items() if not is_chat(value) and images_in({n: value})]
        unrated = self.options.but(rated_answer=None, rating=None)
        return type(self)(unrated.but(inputs=inputs, files=None, id=None, sheet=sheet, chat=chat, images=images))

    def labels_of(self, rows: Sequence[Row]) -> Sequence[str | list[str]]:
        if not self.options.label:
            return [NO_LABEL] * len(rows)
        return read_labels(with_last_turns_as_labels(rows, self.options.label), self.options)

    def _unwrapped(self, answer: Any) -> Any:
        """Where the data has each label as a list of one item, an answer may have that form too."""
        items = as_list(scorers.as_text(answer).strip()) if self.facts.get("wrapped") else None
        return items[0] if items and len(items) == 1 else answer

    def _inputs(self, table: Table) -> list[str]:
        options, label = self.options, column_key(self.options.label)
        # Where the label is the last turn of a chat, the turns before it are an input.
        hidden = [] if is_chat_column(table.rows, options.label) else [label]
        rated = [column_key(name) for name in (options.rated_answer, options.rating) if name]
        others = (*hidden, *rated, column_key(options.id or ""), column_key(options.group or ""), SPLIT_COLUMN)
        inputs = options.inputs or [name for key, name in table.columns.items() if key not in others]
        if hidden and label in map(column_key, inputs):
            raise BadInput(f"options.inputs: {options.label!r} is the label and gives the answer away; remove it")
        if given := [name for name in (*inputs, options.label) if column_key(name) in rated]:
            fix = "leave it out of options.inputs and options.label"
            raise BadInput(f"options.ratedAnswer: {given[0]!r} is for checking the judge, and nothing else; {fix}")
        if "domain" in inputs:
            raise BadInput("options.inputs: every task has its own `domain` input; leave that column out, or rename it")
        if options.show_labels and SHOWN_LABELS in inputs:
            raise BadInput(f"options.showLabels: it adds the input `{SHOWN_LABELS}`; leave that column out of inputs")
        if not inputs:
            raise BadInput("data: the table has only a label; add a column for the agent to read")
        return inputs

    def _tasks(self, rows: Sequence[Row], inputs: Sequence[str], reader: InputReader) -> list[Task]:
        options, labels = self.options, self.labels_of(rows)
        given = reader.read([label if isinstance(label, str) else label[0] for label in labels])
        tasks = [
            Task(
                row[options.id] if options.id else str(number),
                own,
                label,
                group=row[options.group] or None if options.group else None,
            )
            for number, (row, own, label) in enumerate(zip(rows, given, labels, strict=True), 1)
        ]
        if not tasks:
            raise BadInput("data: the table has no rows, so the train split is empty; give it at least one task")
        if inputs and not any(any(task.inputs.values()) for task in tasks):
            names = ", ".join(map(repr, inputs))
            raise BadInput(f"options.inputs: no row has anything under {names}; name other columns")
        return tasks

    def _splits(self, tasks: Sequence[Task], fixed: Sequence[Split] | None, seed: int) -> dict[Split, list[Task]]:
        earlier = self.earlier_splits(tasks)
        splits = as_given(tasks, fixed) if fixed else in_thirds(tasks, seed, earlier)
        if not self.options.validation_share:
            return splits
        if splits["validation"] or not fixed:
            raise BadInput("options.validationShare: the data has a validation split without it; remove it")
        return with_validation(splits, self.options.validation_share, seed, earlier)

    def _with_labels_shown(self, splits: Mapping[Split, list[Task]], tasks: Sequence[Task]) -> dict[Split, list[Task]]:
        spelled: dict[str, str] = {}
        for label in (str(right_answers(task)[0]) for task in tasks):
            spelled.setdefault(scorers.normal(label, keep_case=self.options.case_sensitive), label)
        if len(spelled) > min(MOST_SHOWN_LABELS, len(tasks) / 2):
            raise BadInput(
                f"options.showLabels: {len(tasks):,} rows have {len(spelled):,} labels, so a list would give answers "
                f"away; it needs two rows a label on average, and {MOST_SHOWN_LABELS:,} labels at most; remove it"
            )
        shown = {SHOWN_LABELS: [spelled[label] for label in sorted(spelled)]}
        return {split: [replace(task, inputs=task.inputs | shown) for task in each] for split, each in splits.items()}

    def _columns_used(self, table: Table, inputs: Sequence[str], images: Sequence[str]) -> str:
        options = self.options
        used = {SPLIT_COLUMN, *map(column_key, [*inputs, *options.required_columns])}
        roles = {
            "inputs": listed(inputs, 30),
            "images": listed(images, 30),
            "label": options.label,
            "rated answers": options.rating and f"{options.rated_answer}, by {options.rating}",
            "id": options.id,
            "group": options.group,
            "not used": listed([name for key, name in table.columns.items() if key not in used], 30),
        }
        return "; ".join(f"{role}: {names}" for role, names in roles.items() if names)


def _check_without_label(options: LabelsOptions) -> None:
    if not (options.scorer == "judge" and options.rubric):
        fix = "name the column that has the right answers, or set scorer: judge and a rubric"
        raise BadInput(f"options.label: it is empty; {fix}")
    for option in ("extract", "alternatives", "showLabels"):
        if options.wire().get(option):
            raise BadInput(f"options.{option}: it has no effect without a label; name one, or remove it")
