"""Recognises tasks by their content, so that a run can tell which rows an earlier run had, and in which split."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from hyperagents.api.base import SPLITS, Split
from hyperagents.records.ancestry import Ancestor, Ancestry, KnownTable
from hyperagents.records.task import Task
from hyperagents.verdict.units import fingerprint, group_links, is_group_link, units_of

LEARNED: tuple[Split, ...] = ("train", "validation")
# An input identifies a row if nearly every row has a different value for it, and it is longer than a serial number.
NAMING_SHARE, LEAST_NAMING_CHARACTERS = 0.95, 6


@dataclass(frozen=True)
class Marker:
    """Makes the fingerprints that identify the tasks of one table, even after its columns have changed."""

    constant: frozenset[str]
    """Inputs that are the same in every task, such as the list of labels."""
    naming: str | None
    """The longest input that tells the tasks apart by itself."""
    inputs_repeat: bool

    @classmethod
    def of(cls, tasks: Sequence[Task]) -> Self:
        names = sorted({name for task in tasks for name in task.content})
        values = {name: [str(task.content.get(name)) for task in tasks] for name in names}
        distinct = {name: len(set(values[name])) for name in names}
        rows = len(set(zip(*values.values(), strict=True)))
        lengths = {name: sum(map(len, values[name])) / len(tasks) for name in names}
        longest = max((name for name in names if distinct[name] > 1), key=lengths.__getitem__, default=None)
        if longest and (distinct[longest] < NAMING_SHARE * rows or lengths[longest] < LEAST_NAMING_CHARACTERS):
            longest = None
        return cls(frozenset(name for name in names if distinct[name] == 1), longest, rows < NAMING_SHARE * len(tasks))

    def marks(self, task: Task, *, by_inputs: bool) -> list[str]:
        """A task's fingerprints, the most reliable first.

        If `by_inputs` is false, tasks with equal inputs may still be different tasks, like the episodes of one game.
        """
        varying = {name: value for name, value in task.content.items() if name not in self.constant}
        naming = {name: value for name, value in task.content.items() if name == self.naming and value}
        whole = {"inputs": task.content, "hidden": task.hidden}
        by_content = task.scenario or (by_inputs and task.inputs)
        parts = (task.content, varying, naming) if by_content else (whole, {} if self.inputs_repeat else naming)
        return list(dict.fromkeys(fingerprint(replace(task, inputs=part, scenario=None)) for part in parts if part))


@dataclass(frozen=True)
class KnownRows:
    """What earlier runs did with the tasks of one of this run's domains."""

    ancestry: Ancestry
    domain: str
    by_inputs: bool = True

    def splits_of(self, tasks: Sequence[Task]) -> dict[str, Split]:
        """By id, the split that a task had, or else that its group had."""
        if not self.ancestry.ancestors:
            return {}
        marks = zip(tasks, self._marks(tasks), strict=True)
        return {task.id: split for task, own in marks if (split := self._first(own + group_links(task)))}

    def learned(self, test: Sequence[Task], searched: Sequence[Task]) -> list[bool]:
        """For each test task, whether an ancestor learned from the task or from its group.

        Groups that this run's own search uses are ignored here, because the verdict treats their tasks separately.
        """
        if not self.ancestry.ancestors:
            return [False] * len(test)
        groups = {task.group for task in searched}
        marks = zip(test, self._marks([*test, *searched]), strict=False)
        return [
            self._first(own + ([] if task.group in groups else group_links(task))) in LEARNED for task, own in marks
        ]

    def who_tested(self, test: Sequence[Task], searched: Sequence[Task]) -> list[Ancestor]:
        """The ancestors that had any of these tasks in their test splits."""
        if not self.ancestry.ancestors:
            return []
        marks = {mark for own in self._marks([*test, *searched])[: len(test)] for mark in own}
        return [
            ancestor
            for ancestor in self.ancestry.ancestors
            if any(not marks.isdisjoint(table.rows.get("test", ())) for table in ancestor.tables)
        ]

    def looks_at(self, test: Sequence[Task], searched: Sequence[Task]) -> list[int]:
        """For each test task, how often ancestors looked at it, or at a task that is one unit of evidence with it."""
        if not self.ancestry.ancestors:
            return [0] * len(test)
        counts = Counter[str]()
        for ancestor in self.ancestry.ancestors:
            for table in ancestor.tables:
                own = _looks_in(table, ancestor).items()
                counts.update({mark: n for mark, n in own if table.domain == self.domain or not is_group_link(mark)})
        marks = [own + group_links(task) for task, own in zip(test, self._marks([*test, *searched]), strict=False)]
        looks = [0] * len(test)
        for unit in units_of(marks):
            most = max((counts[mark] for position in unit for mark in marks[position]), default=0)
            for position in unit:
                looks[position] = most
        return looks

    def _marks(self, tasks: Sequence[Task]) -> list[list[str]]:
        marker = Marker.of(tasks)
        return [marker.marks(task, by_inputs=self.by_inputs) for task in tasks]

    def _first(self, marks: Iterable[str]) -> Split | None:
        return next((self._split_by_mark[mark] for mark in marks if mark in self._split_by_mark), None)

    @cached_property
    def _split_by_mark(self) -> dict[str, Split]:
        """For a row that was in several splits, train wins over validation, and both win over test.

        Groups count only within their own domain, since two domains may use the same names.
        """
        tables = [table for ancestor in self.ancestry.ancestors for table in ancestor.tables]
        found: dict[str, Split] = {}
        for split in reversed(SPLITS):
            for table in tables:
                groups = table.groups.get(split, []) if table.domain == self.domain else []
                found |= dict.fromkeys([*table.rows.get(split, ()), *groups], split)
        return found


def folded(ancestry: Ancestry) -> Ancestry:
    """The same knowledge with each row once, so that a long line's record grows only by its new rows."""
    if len(ancestry.ancestors) < 2:
        return ancestry
    tables = [(table, ancestor) for ancestor in ancestry.ancestors for table in ancestor.tables]
    merged = []
    for domain in dict.fromkeys(table.domain for table, _ in tables):
        own = [(table, ancestor) for table, ancestor in tables if table.domain == domain]
        looks = sum((_looks_in(table, ancestor) for table, ancestor in own), Counter[str]())
        rows = {split: sorted({mark for table, _ in own for mark in table.rows.get(split, ())}) for split in SPLITS}
        groups = {split: sorted({mark for table, _ in own for mark in table.groups.get(split, ())}) for split in SPLITS}
        merged.append(KnownTable(domain=domain, rows=rows, groups=groups, looks=dict(sorted(looks.items()))))
    return ancestry.but(ancestors=[Ancestor(run=ancestry.ancestors[-1].run, looks=0, tables=merged)])


def _looks_in(table: KnownTable, ancestor: Ancestor) -> Counter[str]:
    tested = [*table.rows.get("test", ()), *table.groups.get("test", ())]
    return Counter(table.looks or {}) + Counter(dict.fromkeys(tested, ancestor.looks))
