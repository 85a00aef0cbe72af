"""The only way to attempt a task. A trial's phases are open, attempt, store, grade and close."""

import asyncio
from collections.abc import Awaitable, Iterable
from dataclasses import dataclass, field, replace

from hyperagents.api.progress import Blocked
from hyperagents.api.verdict import TaskCost
from hyperagents.archive.trajectories import trajectory_of
from hyperagents.domain import AgentFailure, Grade
from hyperagents.records.call import Call, total_spend
from hyperagents.records.fault import Cause, Fault
from hyperagents.records.trial import Trial, TrialRecord
from hyperagents.records.trial_faults import (
    DomainFailure,
    domain_fault,
    fault_behind_zero,
    needs_reference,
    sandbox_failure,
)
from hyperagents.sandbox.host.client import SandboxDied
from hyperagents.sandbox.host.environment import Environment
from hyperagents.trials.contenders import Attempt, Contender
from hyperagents.trials.environment import Place, TrialEnvironment
from hyperagents.trials.grading import UNGRADABLE, failed
from hyperagents.trials.probes import Probes
from hyperagents.trials.task import TROUBLE, FinishedTrial, TrialTask


async def run_trial(contender: Contender, task: TrialTask, environment: TrialEnvironment) -> FinishedTrial:
    """An agent's fault scores 0, and any other raises Blocked. An answer that was paid for is stored before that.

    If the contender is not an agent, nothing is blamed, and any of BREAKDOWNS is raised unchanged.
    """
    async with environment.open(contender, task) as place:
        trial = _OpenTrial(contender, task, place, Probes(run_trial, task, environment))
        record = task.answered
        if record and record.trace.has_answer and not place.answer_outlives_it:
            record = None
        while True:
            record = record or await trial.attempt()
            if not task.is_graded:
                return FinishedTrial(await trial.store_answer(record))
            finished = await trial.grade(record)
            step = await place.step_to_repeat(finished.record) if contender.is_agent else None
            if not step:
                return replace(finished, record=await task.store(finished.record))
            record = trial.ungraded if step == "grade" else None


async def side_by_side(trials: Iterable[Awaitable[object]]) -> None:
    """If one trial is blocked, those under way still finish, since they are paid for."""
    blocked: list[Blocked] = []

    async def finish(trial: Awaitable[object]) -> None:
        try:
            await trial
        except Blocked as error:
            blocked.append(error)

    async with asyncio.TaskGroup() as group:
        for trial in trials:
            group.create_task(finish(trial))
    if blocked:
        raise blocked[0]


@dataclass
class _OpenTrial:
    contender: Contender
    task: TrialTask
    place: Place
    probes: Probes
    ungraded: TrialRecord = field(init=False)
    """What was last graded, with the calls that grading it has taken."""
    _is_stored: bool = field(init=False)
    _feedback: str | None = None
    """The description of the fault that meta agents may read, if a safe one is known."""

    def __post_init__(self) -> None:
        self._is_stored = self.task.answered is not None

    async def attempt(self) -> TrialRecord:
        if (verifier := self.task.verifier) and await verifier.is_known_broken():  # check it again before paying
            await self.probes.require_sound_verifier(verifier, 0)
        attempt, self._feedback = Attempt(self.task, self.contender.purpose), None
        try:
            record = await self.place.attempt(attempt)
        except TROUBLE as error:
            if not self.contender.is_agent:
                raise
            record = attempt.so_far
            fault = await self._blame(error, has_ended=record.trace.has_answer or record.trial.fault is not None)
            return self._with_keys(replace(record, trial=record.trial.but(fault=fault)), attempt)
        record = self._with_keys(record, attempt)
        if record.trace.has_answer and self.task.grading.needs_sandbox:  # it may wait long for the sandbox
            return await self.store_answer(record)
        return record

    def _with_keys(self, record: TrialRecord, attempt: Attempt) -> TrialRecord:
        records = None if attempt.was_disturbed else self.task.records
        return records.with_keys(self.task.position, record) if records else record

    async def store_answer(self, record: TrialRecord) -> TrialRecord:
        """Stores it, so that it is paid for once. If another worker stored an answer first, that one is graded."""
        if self._is_stored:
            return record
        standing, self._is_stored = await self.task.store(record), True
        return standing if self.place.answer_outlives_it else record

    async def grade(self, record: TrialRecord) -> FinishedTrial:
        self.ungraded = record
        if fault := record.trial.fault:
            return self._failure(fault)
        if not record.trace.has_answer:
            return FinishedTrial(record)
        try:
            trial, grade = await self.place.grade(self._grade_in)
        except (AgentFailure, Blocked, *TROUBLE) as error:
            if not self.contender.is_agent:
                raise
            if isinstance(error, AgentFailure):
                self._feedback = str(error)
                return self._failure(Fault.of(Cause.UNGRADABLE, str(error)))
            await self.store_answer(self.ungraded)
            if isinstance(error, Blocked):
                raise
            return self._failure(await self._blame(error, has_ended=True))
        finished = self.place.finish(replace(self.ungraded, trial=trial), grade)
        assert finished.grade
        await self._rule_out_broken_verifier(finished.grade)
        return finished

    async def _grade_in(self, sandbox: Environment | None) -> tuple[Trial, Grade]:
        task, grading, trace = self.task, self.task.grading, self.ungraded.trace
        calls, used, seconds = list(trace.calls), self.ungraded.trial.usage, self.ungraded.trial.seconds
        usage = TaskCost(tokens=used.tokens, usd=used.usd, seconds=seconds or 0) if used else None
        try:
            grade = await grading.grade(
                task.task,
                task.name,
                trace.answer,
                sandbox,
                calls,
                usage,
                lambda: trajectory_of(trace).model_copy(deep=True),
            )
        finally:
            self.ungraded = _with_calls(self.ungraded, calls)
        if not self.contender.is_agent:
            return self.ungraded.trial.but(score=float(grade.score), valid=bool(grade.valid)), grade
        trial = grading.with_grade(self.ungraded.trial, task.task, grade).but(prediction=grading.shown(trace.answer))
        if stop := trace.stopped_by:
            feedback = f"The agent did not finish: {stop.message}\nWhat it left was graded.\n{trial.feedback}"
            return trial.but(fault=stop if grade.score < 1 else None, feedback=feedback), grade
        return trial.but(fault=None if grade.score else fault_behind_zero(calls, valid=grade.valid)), grade

    async def _rule_out_broken_verifier(self, grade: Grade) -> None:
        doubt = grade.doubt if self.task.grading.domain.has_containers else ""
        if (verifier := self.task.verifier) and (await verifier.must_check(grade.score) or doubt):
            await self.store_answer(self.ungraded)
            await self.probes.require_sound_verifier(verifier, grade.score, doubt)

    async def _blame(self, error: Exception, *, has_ended: bool) -> Fault:
        """The agent's fault. Raises Blocked if it is the domain's. `has_ended` says that the attempt was over."""
        by_seed = self.contender.is_seed
        found = (
            error
            if isinstance(error, DomainFailure)
            else sandbox_failure(str(error), died=isinstance(error, SandboxDied), has_answer=has_ended, by_seed=by_seed)
        )
        if isinstance(found, Fault):
            return found
        self._feedback = found.if_the_answers.message if found.if_the_answers else None
        works = needs_reference(found, by_seed=by_seed) and await self.probes.domain_copes()
        return domain_fault(found, self.task.grading.prepared.name, self.task.task.id, reference_works=works)

    def _failure(self, fault: Fault) -> FinishedTrial:
        task, grading = self.task.task, self.task.grading
        said = self._feedback or (UNGRADABLE if fault.cause is Cause.UNGRADABLE else fault.message)
        try:
            trial = grading.with_grade(self.ungraded.trial, task, failed(said))
        except DomainFailure as failure:  # the domain's `expected` failed, which no agent can cause
            domain_fault(failure, grading.prepared.name, task.id, reference_works=False)
            raise
        return self.place.finish(replace(self.ungraded, trial=trial.but(fault=fault)), None)


def _with_calls(record: TrialRecord, calls: list[Call]) -> TrialRecord:
    """With the grader's calls added. Where the agent's own spend is not known, neither is the sum."""
    if len(calls) == len(record.trace.calls):
        return record
    spend = record.trial.spend and record.trial.spend + total_spend(calls[len(record.trace.calls) :])
    return TrialRecord(record.trial.but(spend=spend), record.trace.but(calls=calls))
