"""Takes one series of trials to graded records. Each is stored as it ends, so a retry does only what is left."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from hyperagents.api.progress import Blocked
from hyperagents.api.rounds import Series
from hyperagents.api.spend import Spend
from hyperagents.api.verdict import TaskCost
from hyperagents.archive.store import several
from hyperagents.archive.trials import StoredTrial, list_trials
from hyperagents.domain import AgentFailure, Grade, Task
from hyperagents.gateway.client import GatewayClient
from hyperagents.records.call import Call, total_spend
from hyperagents.records.fault import Cause, Fault
from hyperagents.records.trial import Trial, TrialRecord
from hyperagents.records.trial_faults import (
    DomainFailure,
    broken_verifier,
    domain_fault,
    fault_behind_zero,
    needs_reference,
    sandbox_failure,
)
from hyperagents.sandbox.host.client import SandboxDied, SandboxError
from hyperagents.sandbox.host.environment import Environment, Environments
from hyperagents.trials.answering import Answering
from hyperagents.trials.batch import work_through
from hyperagents.trials.causes import CauseWatch
from hyperagents.trials.comparison_data import ComparisonData
from hyperagents.trials.grading import Grading, failed
from hyperagents.trials.verifiers import Verifiers

# Meta agents read this in place of the domain's traceback, which may quote hidden text.
UNGRADABLE = "its answer could not be graded"


@dataclass
class SeriesRun:
    series: Series
    tasks: Mapping[int, Task]
    answering: Answering
    environments: Environments
    seed: str
    """The seed's commit."""
    watch: CauseWatch | None = None
    comparison: ComparisonData | None = None
    graded: dict[int, Trial] = field(default_factory=dict, init=False)
    recalled: set[int] = field(default_factory=set, init=False)
    """Those among them that were graded before this Job."""
    _ungraded: dict[int, TrialRecord] = field(default_factory=dict, init=False)
    _stored_ungraded: set[int] = field(default_factory=set, init=False)
    _held: list[tuple[int, TrialRecord]] | None = field(default=None, init=False)
    _unconfirmed: dict[int, TrialRecord] = field(default_factory=dict, init=False)
    """Graded, but not stored as such until the task's verifier is known to be sound."""
    _grades: bool = field(default=True, init=False)

    @property
    def _grading(self) -> Grading:
        return self.answering.grading

    @property
    def _gateway(self) -> GatewayClient:
        return self._grading.relay.gateway

    @property
    def _verifiers(self) -> Verifiers:
        return Verifiers(self._grading, self.series.split, self.tasks)

    async def answer_only(self) -> None:
        self._grades = False
        await self._recall()
        await self._answer_all(self.tasks)

    async def score(self, twin: str | None) -> None:
        await self._recall()
        if twin:
            await self._reuse(twin)
        if self.watch and self.watch.is_strict and not (self.graded or self._ungraded):
            await self._score_on_probation(self.watch)
        await self._score_all(self.tasks)
        if self.watch:
            await self.watch.see_all(list(self.graded.values()))

    async def _score_on_probation(self, watch: CauseWatch) -> None:
        """The seed's first trials are stored only if they do not stall the run, since a fix must run them again."""
        held = self._held = []
        try:
            await self._score_all(watch.first)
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

    async def _score_all(self, positions: Collection[int]) -> None:
        await self._answer_all(positions)
        # Every answer is stored and every key is closed by now, and a fresh environment has no agent in it.
        waiting = [each for each in positions if each not in self.graded and each not in self._unconfirmed]
        concurrency, set_up = self._grading.prepared.concurrency, partial(self._grading.set_up, self.environments)
        await work_through(waiting, concurrency, set_up, self._grade, self._blame)
        # Reference answers get an environment of their own, where no agent's answer can read them.
        await work_through(sorted(self._unconfirmed), concurrency, set_up, self._confirm, self._stall_on_verifier)

    async def _answer_all(self, positions: Collection[int]) -> None:
        waiting = [position for position in positions if position not in self.graded and position not in self._ungraded]

        async def set_up() -> Environment:
            environment = await self.environments.fresh()
            # Forks of one process share its hash seed, so their scores are not independent evidence.
            runs = len(waiting) if self.answering.purpose == "search" else 1
            await self.answering.respondent.install(environment, runs)
            return environment

        await work_through(waiting, self._grading.prepared.concurrency, set_up, self._answer, self._blame)

    async def _recall(self) -> None:
        async def take(stored: StoredTrial) -> None:
            if stored.grading == self._grading.prepared.grading:
                self.graded[stored.position] = await stored.trial(self._gateway)
                self.recalled.add(stored.position)
                return
            record = await stored.record(self._gateway)
            trial = record.trial.but(task=self.tasks[stored.position].id)
            # The others are run again: archive format 1 did not keep the answer, or the old domain failed before it.
            is_final = trial.fault and (trial.fault.cause is not Cause.UNGRADABLE or stored.grading is None)
            if record.trace.has_answer or is_final:
                fault = None if record.trace.has_answer else trial.fault  # one found in grading is looked for anew
                self._ungraded[stored.position] = replace(record, trial=trial.but(fault=fault))
                self._stored_ungraded.add(stored.position)

        stored = await list_trials(self._gateway, self.series)
        await several(take(each) for each in stored if each.position in self.tasks)

    async def _reuse(self, twin: str) -> None:
        async def copy(stored: StoredTrial) -> None:
            record = await stored.record(self._gateway)
            await self._keep(stored.position, replace(record, trial=record.trial.but(spend=Spend(), reused_from=twin)))

        theirs = await list_trials(self._gateway, replace(self.series, commit=twin))
        wanted, grading = self.tasks.keys() - self.graded.keys() - self._ungraded.keys(), self._grading.prepared.grading
        await several(copy(each) for each in theirs if each.position in wanted and each.grading == grading)

    async def _answer(self, environment: Environment, position: int) -> None:
        if position not in self._ungraded:  # else it is back for another try at grading
            self._ungraded[position] = await self.answering.answer(environment, position, self.tasks[position])
        if not self._grades or (self._grading.needs_sandbox and self._ungraded[position].trace.has_answer):
            await self._store_ungraded(position)
        else:
            await self._grade(environment, position)

    async def _grade(self, environment: Environment | None, position: int) -> None:
        record, task, grading = self._ungraded[position], self.tasks[position], self._grading
        if fault := record.trial.fault:
            await self._keep_failure(position, fault, UNGRADABLE if fault.cause is Cause.UNGRADABLE else fault.message)
            return
        calls, answer = list(record.trace.calls), record.trace.answer
        used = record.trial.usage
        usage = TaskCost(tokens=used.tokens, usd=used.usd, seconds=record.trial.seconds or 0) if used else None
        try:
            try:
                grade = await grading.grade(task, str(position), answer, environment, calls, usage)
            finally:
                self._ungraded[position] = record = _with_calls(record, calls)
            trial = grading.with_grade(record.trial, task, grade).but(prediction=grading.shown(answer))
        except AgentFailure as error:
            await self._keep_failure(position, Fault.of(Cause.UNGRADABLE, str(error)), str(error))
        except (Blocked, DomainFailure, SandboxDied, SandboxError):
            await self._store_ungraded(position)  # so that the answer is never paid for again
            raise
        else:
            if stop := record.trace.stopped_by:
                feedback = f"The agent did not finish: {stop.message}\nWhat it left was graded.\n{trial.feedback}"
                trial = trial.but(fault=stop if grade.score < 1 else None, feedback=feedback)
            else:
                trial = trial.but(fault=None if grade.score else fault_behind_zero(calls, valid=grade.valid))
            await self._keep_graded(position, replace(record, trial=trial), grade)

    async def _keep_graded(self, position: int, record: TrialRecord, grade: Grade) -> None:
        if await self._verifiers.must_check(position, grade.score):
            await self._store_ungraded(position)
            self._unconfirmed[position] = record
        else:
            await self._keep(position, record)

    async def _confirm(self, environment: Environment, position: int) -> None:
        task, record, grading = self.tasks[position], self._unconfirmed[position], self._grading
        name = f"reference-{position}"

        async def grade_empty() -> Grade:
            return await grading.grade_own(
                task, f"empty-{position}", grading.domain.empty_answer, environment
            ) or Grade(0)

        reference = await grading.grade_own(task, name, grading.domain.reference_answer, environment)
        if flaw := await self._verifiers.flaw_shown_by(position, reference, record.trial.score or 0, grade_empty):
            raise DomainFailure(flaw, has_answer=True)  # it is tried again alone, in case the machine was too busy
        await self._verifiers.record(position, "")
        await self._keep(position, self._unconfirmed.pop(position))

    async def _stall_on_verifier(self, position: int, error: Exception) -> None:
        raise broken_verifier(self.series.domain, self.tasks[position].id, f"With its solution: {error}")

    async def _blame(self, position: int, error: Exception) -> None:
        task, by_seed = self.tasks[position], self.answering.by_seed
        found: Fault | DomainFailure = (
            error
            if isinstance(error, DomainFailure)
            else sandbox_failure(
                str(error), died=isinstance(error, SandboxDied), has_answer=position in self._ungraded, by_seed=by_seed
            )
        )
        if isinstance(found, DomainFailure):
            works = needs_reference(found, by_seed=by_seed) and await self._copes_with_reference(position)
            fault = domain_fault(found, self.series.domain, task.id, reference_works=works)
            said = fault.message if found.if_the_answers else UNGRADABLE
        else:
            fault, said = found, found.message
        if position not in self._ungraded:
            record = self.answering.broken_off[position]
            self._ungraded[position] = replace(record, trial=record.trial.but(fault=fault))
        if not self._grades:
            await self._store_ungraded(position)
            return
        try:
            await self._keep_failure(position, fault, said)
        except DomainFailure as failure:  # its `expected` fails, in which no agent has a hand
            domain_fault(failure, self.series.domain, task.id, reference_works=False)

    async def _copes_with_reference(self, position: int) -> bool:
        seeds_answer = None
        for stored in await list_trials(self._gateway, replace(self.series, commit=self.seed)):
            if stored.position == position and self.seed != self.series.commit:
                seeds_answer = (await stored.record(self._gateway)).trace.answer
        return await self._grading.copes_with_reference(self.tasks[position], seeds_answer, self.environments)

    async def _keep_failure(self, position: int, fault: Fault, said: str) -> None:
        record = self._ungraded[position]
        trial = self._grading.with_grade(record.trial, self.tasks[position], failed(said))
        await self._keep(position, replace(record, trial=trial.but(fault=fault)))

    async def _store_ungraded(self, position: int) -> None:
        if position not in self._stored_ungraded:
            self._ungraded[position] = await self._store(position, self._ungraded[position])
            self._stored_ungraded.add(position)

    async def _keep(self, position: int, record: TrialRecord) -> None:
        if self.comparison:
            context = await self.comparison.context_of(self.tasks[position], record, self.series.split)
            record = replace(record, trial=record.trial.but(context=context))
        self.graded[position] = (await self._store(position, record)).trial
        self._ungraded.pop(position, None)
        if self.watch:
            await self.watch.see_first(self.graded)

    async def _store(self, position: int, record: TrialRecord) -> TrialRecord:
        record = replace(record, trial=record.trial.but(repeat=self.series.repeat))
        if self._held is None:
            return await self._gateway.put_trial(self.series, position, record)
        self._held.append((position, record))
        return record


def _with_calls(record: TrialRecord, calls: list[Call]) -> TrialRecord:
    """With the grader's calls added. Where the agent's own spend is not known, neither is the sum."""
    spend = record.trial.spend and record.trial.spend + total_spend(calls[len(record.trace.calls) :])
    return TrialRecord(record.trial.but(spend=spend), record.trace.but(calls=calls))
