"""Finds the trials of earlier runs that answer this run's tasks, and makes them this run's own."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from hyperagents.api.base import SPLITS
from hyperagents.api.rounds import Purpose, Series
from hyperagents.api.spend import Spend
from hyperagents.archive.ancestry import TASKS_AT_ONCE
from hyperagents.archive.reusable import Copy, Slot, folder_for, list_copies, run_of
from hyperagents.archive.store import Store, required
from hyperagents.archive.tasks import read_tasks
from hyperagents.archive.trials import decode
from hyperagents.domain import Task
from hyperagents.records.call import Call
from hyperagents.records.fault import Cause
from hyperagents.records.trial import Inherited, Trial, TrialRecord
from hyperagents.trials.judge_replies import TrialsReplies
from hyperagents.trials.keys import KeyMaker

Place = tuple[str, int]
"""A task's split and position."""


@dataclass(frozen=True)
class Found:
    record: TrialRecord
    """It has a score only if its grade stands too."""
    replies: TrialsReplies


@dataclass
class EarlierTrials:
    store: Store
    keys: KeyMaker
    _slots: dict[Place, Slot] = field(default_factory=dict, init=False)
    _runs: dict[int, str] = field(default_factory=dict, init=False)

    async def copies_for(self, series: Series, tasks: Mapping[int, Task]) -> dict[int, Copy]:
        found: dict[int, Copy] = {}
        for folder in dict.fromkeys([self.keys.setup, folder_for(self.keys.setup, series.round)]):
            listed = sorted(await list_copies(self.store, folder), key=lambda each: -each.age)
            copies = {slot: each for each in listed if (slot := Slot.named(each.name)).repeat == series.repeat}
            rows = {slot.row for slot in copies} & {self.keys.row(task) for task in tasks.values()} if copies else ()
            if rows:
                present = {at: slot._replace(repeat=series.repeat) async for at, slot in self._present(rows)}
                pairs = pair_up(present, copies).items()
                found = {n: copies[slot] for (split, n), slot in pairs if split == series.split and n in tasks} | found
        return found

    async def take(self, copy: Copy, task: Task, purpose: Purpose) -> Found | None:
        record = await required(self.store, copy.key, decode)
        trial, keys = record.trial, record.trial.keys
        is_same = keys and keys.extras == self.keys.extras(keys, record) and self.keys.is_within_limits(record)
        if not (keys and is_same and was_undisturbed(record)):
            return None
        if copy.age not in self._runs:
            self._runs[copy.age] = await run_of(self.store, copy)
        run = trial.inherited.run if trial.inherited else self._runs[copy.age]
        calls = [call.but(paid_by=call.paid_by or self._runs[copy.age]) for call in record.trace.calls]
        own = {"task": task.id, "purpose": purpose, "spend": Spend(), "keys": keys.but(label=self.keys.label(task))}
        own["inherited"] = Inherited(run=run, place=copy.place)
        if keys.grade and keys.grade == self.keys.grade(task, calls):
            trial = trial.but(**own, grading=self.keys.grading.prepared.grading, reused_from=None, context=None)
            return Found(TrialRecord(trial, record.trace.but(calls=calls)), TrialsReplies([]))
        fault = None if record.trace.has_answer else trial.fault  # grading will find its own faults again
        trial = Trial(**own, prediction=trial.prediction, fault=fault, usage=trial.usage, seconds=trial.seconds)
        graders = [call for call in calls if call.by == "grader" and call.role not in (keys.consulted or ())]
        trace = record.trace.but(calls=[call for call in calls if call not in graders])
        return Found(replace(record, trial=trial, trace=trace), TrialsReplies(graders))

    async def _present(self, rows: Collection[str]) -> AsyncIterator[tuple[Place, Slot]]:
        """Copies of a row may be anywhere in the data, and every Job must share the earlier trials out alike."""
        if not self._slots:
            prepared, seen = self.keys.grading.prepared, Counter[Slot]()
            for split in SPLITS:
                for start in range(0, size := prepared.sizes.get(split, 0), TASKS_AT_ONCE):
                    tasks = await read_tasks(
                        self.store, prepared, split, range(start, min(start + TASKS_AT_ONCE, size))
                    )
                    for n, task in tasks.items():
                        self._slots[split, n] = Slot(self.keys.row(task), 0, split, self.keys.label(task)).numbered(
                            seen
                        )
        for place, slot in self._slots.items():
            if slot.row in rows:
                yield place, slot


def pair_up(present: Mapping[Place, Slot], earlier: Collection[Slot]) -> dict[Place, Slot]:
    """Gives each earlier trial to one task at most: its own if that is unchanged, or else another with its row.

    Editors read train trials, so a train task never gets a held-out one, whose sandbox had seen other held-out tasks.
    """
    pairs = {place: slot for place, slot in present.items() if slot in earlier}
    left = defaultdict[str, list[Slot]](list)
    for slot in sorted({*earlier} - {*pairs.values()}):
        left[slot.row].append(slot)
    for may_move in (False, True):
        for place, own in present.items():
            fitting = (slot for slot in left[own.row] if (may_move and own.split != "train") or slot.split == own.split)
            if place not in pairs and (other := next(fitting, None)):
                left[own.row].remove(other)
                pairs[place] = other
    return pairs


def was_undisturbed(record: TrialRecord) -> bool:
    """Whether only the agent and its model decided the answer, and no outage or failure of the domain."""
    trial, trace = record.trial, record.trace
    if trial.fault and (
        trial.fault.owner != "Agent" or (trial.fault.cause is Cause.UNGRADABLE and not trace.has_answer)
    ):
        return False
    if trial.score != 1 and any(each.outcome == "Unreachable" for each in trace.connections):
        return False
    return not any(map(_failed_for_others, _last_tries(trace.calls)))


def _last_tries(calls: Iterable[Call]) -> Iterable[Call]:
    return {call.id: call for call in calls if call.by != "grader"}.values()


def _failed_for_others(call: Call) -> bool:
    return bool(call.error) and not (call.fault and call.fault.owner == "Agent")
