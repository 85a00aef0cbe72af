"""The `labels` domain: the agent gets a row's inputs, and must answer with its label."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

from hyperagents.api.base import Json
from hyperagents.domain import BadInput, Dataset, Domain, Grade, Guess, Handle, Split, Task, TaskResult
from hyperagents.records.media import images_in, is_chat
from hyperagents_domains.judging.rubric import grade_by_rubric
from hyperagents_domains.labels import lenient, scorers
from hyperagents_domains.labels.cells import are_wrapped, as_list, read_labels
from hyperagents_domains.labels.guess import guess_options
from hyperagents_domains.labels.inputs import InputReader, is_chat_column, with_last_turns_as_labels
from hyperagents_domains.labels.merging import memory_of, merged
from hyperagents_domains.labels.notes import data_notes, leak_notes, option_hints, rating_notes
from hyperagents_domains.labels.options import LabelsOptions
from hyperagents_domains.labels.placing import Placing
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
from hyperagents_domains.tables.files import MissingColumn

__all__ = ["Classification", "Labels", "LabelsOptions"]

SHOWN_LABELS = "labels"
MOST_SHOWN_LABELS = 1000
NO_LABEL = ""
START_ANEW = "to change that, start a run whose agent is `fromRun`, in place of `continues`"


@dataclass(frozen=True)
class _Chosen:
    """The rows that a run gets."""

    splits: Mapping[Split, Sequence[Task]]
    tasks: Sequence[Task]
    """With those that a cap leaves out."""
    stored: Sequence[Task]
    positions: Mapping[str, int]
    """By id, where the table has a task. A successor has tasks that its table lacks."""
    memory: Json
    notes: Sequence[str] = ()
    lacks_rows: bool = False
    """Whether earlier runs had more rows, whose labels still count."""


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
        try:
            table, fixed = read_splits(data, options.required_columns, options.reading)
        except MissingColumn as error:
            if not self.earlier:
                raise
            raise BadInput(f"{error}. Or give the data the earlier run's columns") from None
        inputs = self._inputs(table)
        if self.earlier:
            inputs = self._earlier_inputs(self.earlier, table, inputs)
        reader = InputReader(data, table.rows, inputs, self._in_earlier_form(inputs))
        given = self._tasks(table.rows, inputs, reader)
        stored = self._as_stored(given, table, data)
        if self.earlier:
            chosen = self._added_to(self.earlier, stored, fixed, seed)
        else:
            whole = self._splits(given, fixed, seed)
            capped = {split: in_fair_order(each, seed)[: options.cap(split)] for split, each in whole.items()}
            positions = {task.id: n for n, task in enumerate(given)}
            memory = memory_of(whole, len(given), {}, has_own_splits=bool(fixed))
            chosen = _Chosen(capped, given, stored, positions, memory)
        splits, tasks = chosen.splits, chosen.tasks

        labels = Counter(scorers.normal(self.expected(task), keep_case=options.case_sensitive) for task in tasks)
        facts = self._facts(chosen, labels, table)
        hints = option_hints(tasks, options, has_classes=bool(facts["classes"])) if self.compares_labels else ()
        notes = [*chosen.notes, *rating_notes(table.columns.values(), options), *leak_notes(tasks)]
        notes += [*reader.notes, *hints, *table.notes]
        if fixed and not splits["validation"]:
            fix = "to take one from train, set options.validationShare: 0.2"
            notes.append(f"there is no validation split, so the best agent is chosen on rows it learned from; {fix}")
        notes += data_notes(splits, labels if self.compares_labels and options.label else Counter())
        shown = {SHOWN_LABELS: self._shown_labels(chosen)} if options.show_labels else {}
        hidden = {task.id: task.hidden for task in chosen.stored}
        dataset = Dataset(
            {
                split: [replace(task, inputs=task.inputs | shown, hidden=hidden[task.id]) for task in each]
                for split, each in splits.items()
            },
            facts=facts,
            notes=notes,
            origins=[*table.origins, self._columns_used(table, inputs, reader.image_columns)],
            memory=chosen.memory,
        )
        dataset = reader.images.finished(dataset)
        rows = {id: table.rows[position] for id, position in chosen.positions.items()}
        return replace(dataset, rated=rated_answers(rows, dataset, options, self.earlier.rated if self.earlier else ()))

    def _facts(self, chosen: "_Chosen", labels: Counter[str], table: Table) -> dict[str, Any]:
        options, before = self.options, self.earlier.facts if self.earlier else {}
        facts: dict[str, Any] = {"classes": None}
        if options.scorer == "exact" and not options.alternatives:
            unseen = (before.get("classes") or ()) if chosen.lacks_rows else ()
            facts["classes"] = sorted({*labels, *unseen}) if unseen or are_classes(labels) else None
        # Facts are part of the data's digest, so these are left out where they do not apply.
        if options.case_sensitive:
            facts["keepCase"] = True
        has_floats = any(isinstance(a, FloatText) for task in chosen.tasks for a in right_answers(task))
        if options.scorer == "exact" and (has_floats or before.get("byValue")):
            facts["byValue"] = True
        if (
            self.compares_labels
            and options.scorer == "exact"
            and (before.get("wrapped") or are_wrapped(table.rows, options))
        ):
            facts["wrapped"] = True
        return facts

    def _as_stored(self, tasks: Sequence[Task], table: Table, data: Path) -> Sequence[Task]:
        """The rows' tasks with all that is hidden in them. Until they are stored, that is only the label."""
        return tasks

    def _with_label_only(self, stored: Task) -> Task:
        return stored

    def _earlier_inputs(self, earlier: Dataset, table: Table, inputs: Sequence[str]) -> list[str]:
        """The inputs as the earlier run spelled them. Refuses others."""
        example = _tasks_of(earlier)[0]
        theirs = [name for name, value in example.inputs.items() if not _is_shown_labels(name, value)]
        if set(map(column_key, theirs)) != set(map(column_key, inputs)):
            raise other_columns(inputs, theirs)
        if isinstance(example.hidden, dict) == self.compares_labels:
            raise BadInput(f"data: only one of this run and the earlier one has a metric of its own; {START_ANEW}")
        return theirs

    def _in_earlier_form(self, inputs: Sequence[str]) -> LabelsOptions:
        """A few new rows may not show which columns hold images or chats."""
        if not self.earlier:
            return self.options
        cells = [(name, task.inputs.get(name)) for task in _tasks_of(self.earlier) for name in inputs]
        chat = "turns" if any(is_chat(value) for _, value in cells) else "text"
        images = list({name: None for name, value in cells if not is_chat(value) and images_in({name: value})})
        return self.options.but(chat=self.options.chat or chat, images=self.options.images or images)

    def _added_to(self, earlier: Dataset, given: Sequence[Task], fixed: Sequence[Split] | None, seed: int) -> "_Chosen":
        options = self.options
        before = [
            replace(task, inputs={name: v for name, v in task.inputs.items() if not _is_shown_labels(name, v)})
            for task in _tasks_of(earlier)
        ]
        merge = merged(given, before, earlier.memory, has_ids=bool(options.id), is_whole=options.whole_data)
        known, new, spare = (list(map(self._with_label_only, e)) for e in (merge.known, merge.new, merge.spare))
        own = {id: fixed[position] for id, position in merge.positions.items()} if fixed else {}
        placing = Placing(earlier, options, seed, self.earlier_splits([*known, *new]), own)
        homes, everyone = placing.homes(known, new, merge.spare_splits), [*known, *new, *spare]
        splits, notes = placing.capped(homes, known, new, spare)
        placed = {task.id for each in splits.values() for task in each}
        tasks = [*known, *new, *(task for task in spare if task.id in placed)]
        dealt = as_given(everyone, [homes[task.id] for task in everyone])
        memory = memory_of(dealt, merge.rows, merge.read, has_own_splits=placing.has_own_splits)
        stored = [*merge.known, *merge.new, *merge.spare]
        return _Chosen(splits, tasks, stored, merge.positions, memory, [*merge.notes, *notes], merge.lacks_rows)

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

    def _shown_labels(self, chosen: "_Chosen") -> list[str]:
        """An earlier run's spellings stay, since a change in the list changes every task."""
        key = partial(scorers.normal, keep_case=self.options.case_sensitive)
        listed_before = _tasks_of(self.earlier)[0].inputs.get(SHOWN_LABELS) if self.earlier else None
        before = {key(label): label for label in listed_before} if isinstance(listed_before, list) else {}
        spelled = dict(before) if chosen.lacks_rows else {}
        for label in (str(right_answers(task)[0]) for task in chosen.tasks):
            spelled.setdefault(key(label), before.get(key(label), label))
        rows = chosen.memory["rows"]
        if len(spelled) > min(MOST_SHOWN_LABELS, rows / 2):
            raise BadInput(
                f"options.showLabels: {rows:,} rows have {len(spelled):,} labels, so a list would give answers "
                f"away; it needs two rows a label on average, and {MOST_SHOWN_LABELS:,} labels at most; remove it"
            )
        return [spelled[label] for label in sorted(spelled)]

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


def other_columns(ours: Sequence[str], theirs: Sequence[str]) -> BadInput:
    found = f"it has the columns {listed(ours) or 'none'}, and the earlier run's had {listed(theirs) or 'none'}"
    return BadInput(f"data: {found}; give the same ones, or name them in options.inputs; {START_ANEW}")


def _tasks_of(dataset: Dataset) -> list[Task]:
    return [task for tasks in dataset.splits.values() for task in tasks]


def _is_shown_labels(name: str, value: Any) -> bool:
    """A column of that name has text or images."""
    return name == SHOWN_LABELS and isinstance(value, list) and all(isinstance(each, str) for each in value)


def _check_without_label(options: LabelsOptions) -> None:
    if not (options.scorer == "judge" and options.rubric):
        fix = "name the column that has the right answers, or set scorer: judge and a rubric"
        raise BadInput(f"options.label: it is empty; {fix}")
    for option in ("extract", "alternatives", "showLabels"):
        if options.wire().get(option):
            raise BadInput(f"options.{option}: it has no effect without a label; name one, or remove it")
