"""Runs the trials that the archive lacks of one series. Each is stored as it ends, so a retry does only the rest."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from hyperagents.api.progress import Blocked
from hyperagents.api.rounds import Purpose, Series
from hyperagents.api.spend import Spend
from hyperagents.archive.reusable import Copy, note_savings
from hyperagents.archive.store import several
from hyperagents.archive.trials import StoredTrial, list_trials
from hyperagents.domain import Task
from hyperagents.gateway.client import GatewayClient
from hyperagents.records.fault import Cause
from hyperagents.records.trial import Inherited, Trial, TrialRecord
from hyperagents.trials.causes import CauseWatch
from hyperagents.trials.comparison_data import ComparisonData
from hyperagents.trials.contenders import Contender
from hyperagents.trials.earlier import EarlierTrials
from hyperagents.trials.environment import TrialEnvironment
from hyperagents.trials.grading import Grading
from hyperagents.trials.judge_replies import Replies
from hyperagents.trials.runner import run_trial, side_by_side
from hyperagents.trials.task import TrialTask
from hyperagents.trials.verifiers import Verifier


@dataclass
class SeriesRun:
    series: Series
    tasks: Mapping[int, Task]
    grading: Grading
    environment: TrialEnvironment
    seed: str
    """The seed's commit."""
    watch: CauseWatch | None = None
    comparison: ComparisonData | None = None
    pasted: Collection[int] = ()
    """The positions of the tasks whose text is in the agent's files."""
    _earlier: EarlierTrials | None = field(default=None, init=False)
    _replies: dict[int, Replies] = field(default_factory=dict, init=False)
    graded: dict[int, Trial] = field(default_factory=dict, init=False)
    recalled: set[int] = field(default_factory=set, init=False)
    """The positions in `graded` that an earlier Job graded."""
    _answered: dict[int, TrialRecord] = field(default_factory=dict, init=False)
    """Stored by an earlier Job, and not graded by today's grader."""
    _held: list[tuple[int, TrialRecord]] | None = field(default=None, init=False)

    @property
    def _gateway(self) -> GatewayClient:
        return self.grading.relay.gateway

    async def score(
        self, contender: Contender, twins: Sequence[Series] = (), earlier: EarlierTrials | None = None
    ) -> None:
        """`twins` have trials of the same files, which are reused. With `earlier`, so are those of earlier runs."""
        self._earlier = earlier
        await self._recall()
        for twin in twins:
            await self._reuse(twin, contender.purpose)
        if earlier and self.grading.spec.continues:
            await self._inherit(earlier, contender.purpose)
        if self.watch and self.watch.is_strict and not (self.graded or self._answered):
            await self._run_on_probation(contender, self.watch)
        await self._run(contender, self.tasks)
        await note_savings(self._gateway, self.series, self.graded)
        if self.watch:
            await self.watch.see_all(list(self.graded.values()))

    async def answer_only(self, contender: Contender) -> None:
        await self._recall()
        await self._run(contender, self.tasks, is_graded=False)

    async def store(self, position: int, record: TrialRecord) -> TrialRecord:
        trial, is_graded = record.trial.but(repeat=self.series.repeat), record.trial.score is not None
        trial = trial.but(pasted=position in self.pasted or None)
        if self._earlier and trial.keys and is_graded:
            grade = self._earlier.keys.grade(self.tasks[position], record.trace.calls)
            trial = trial.but(keys=trial.keys.but(grade=grade))
        if reused := [call for call in record.trace.calls if call.paid_by]:
            inherited = trial.inherited or Inherited(run=str(reused[0].paid_by))
            trial = trial.but(inherited=inherited.but(saved=sum((call.spend for call in reused), Spend())))
        if self.comparison and is_graded:
            trial = trial.but(context=await self.comparison.context_of(self.tasks[position], record, self.series.split))
            if judged := self.comparison.doing_nothing.take_spend(self.tasks[position]):
                trial = trial.but(spend=trial.spend and trial.spend + judged)
        record = replace(record, trial=trial)
        if self._held is None:
            record = await self._gateway.put_trial(self.series, position, record)
        else:
            self._held.append((position, record))
        if is_graded:
            self.graded[position] = record.trial
            if self.watch:
                await self.watch.see_first(self.graded)
        return record

    def with_keys(self, position: int, attempted: TrialRecord) -> TrialRecord:
        if not self._earlier:
            return attempted
        keys = self._earlier.keys.of_attempt(self.tasks[position], attempted)
        return replace(attempted, trial=attempted.trial.but(keys=keys))

    async def seeds_answer(self, position: int) -> Any:
        if self.seed != self.series.commit:
            for stored in await list_trials(self._gateway, replace(self.series, commit=self.seed)):
                if stored.position == position:
                    return (await stored.record(self._gateway)).trace.answer
        return None

    async def _run(self, contender: Contender, positions: Collection[int], *, is_graded: bool = True) -> None:
        async def run(position: int) -> None:
            task, answered = self.tasks[position], self._answered.pop(position, None)
            if self.comparison and is_graded:  # first, so that an outage here cannot lose a trial that is paid for
                await self.comparison.doing_nothing.score(task)
            verifier = Verifier.to_check(self.grading, self.series.split, position, task.id)
            grading = replace(self.grading, replies=self._replies.pop(position, self.grading.replies))
            given = TrialTask(task, position, grading, self, answered, verifier, is_graded)
            await run_trial(contender, given, self.environment)

        await side_by_side(run(position) for position in positions if position not in self.graded)

    async def _run_on_probation(self, contender: Contender, watch: CauseWatch) -> None:
        """The seed's first trials are stored only if they do not stall the run, since a fix must run them again."""
        held = self._held = []
        try:
            await self._run(contender, watch.first)
            if stall := watch.stall(self.graded):
                held.clear()
                raise stall
        except Blocked:
            await self._release(held)
            raise
        await self._release(held)

    async def _release(self, held: list[tuple[int, TrialRecord]]) -> None:
        self._held = None
        for position, record in held:
            await self._gateway.put_trial(self.series, position, record)

    async def _recall(self) -> None:
        async def take(stored: StoredTrial) -> None:
            if stored.grading == self.grading.prepared.grading:
                self.graded[stored.position] = await stored.trial(self._gateway)
                self.recalled.add(stored.position)
                return
            record = await stored.record(self._gateway)
            trial = record.trial.but(task=self.tasks[stored.position].id)
            # The others are run again: archive format 1 did not keep the answer, or the old domain failed before it.
            is_final = trial.fault and (trial.fault.cause is not Cause.UNGRADABLE or stored.grading is None)
            if record.trace.has_answer or is_final:
                fault = None if record.trace.has_answer else trial.fault  # grading will find its own faults again
                self._answered[stored.position] = replace(record, trial=trial.but(fault=fault))

        stored = await list_trials(self._gateway, self.series)
        await several(take(each) for each in stored if each.position in self.tasks)

    async def _inherit(self, earlier: EarlierTrials, purpose: Purpose) -> None:
        async def take(position: int, copy: Copy) -> None:
            if not (found := await earlier.take(copy, self.tasks[position], purpose)):
                return
            if found.record.trial.score is None:
                self._answered[position], self._replies[position] = found.record, found.replies
            else:
                await self.store(position, found.record)

        wanted = {n: task for n, task in self.tasks.items() if n not in self.graded and n not in self._answered}
        copies = await earlier.copies_for(self.series, wanted)
        await several(take(*each) for each in copies.items())

    async def _reuse(self, twin: Series, purpose: Purpose) -> None:
        async def copy(stored: StoredTrial) -> None:
            record = await stored.record(self._gateway)
            trial = record.trial.but(purpose=purpose, spend=Spend(), reused_from=twin.commit)
            await self.store(stored.position, replace(record, trial=trial))

        theirs = await list_trials(self._gateway, twin)
        wanted, grading = self.tasks.keys() - self.graded.keys() - self._answered.keys(), self.grading.prepared.grading
        await several(copy(each) for each in theirs if each.position in wanted and each.grading == grading)
