"""Takes the trial of a task in its own containers to a graded record."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace

from hyperagents.api.container import Connection
from hyperagents.domain import AgentFailure, Grade
from hyperagents.records.fault import Cause, Fault
from hyperagents.records.trial import TrialRecord
from hyperagents.records.trial_faults import MOST_RUNS, DomainFailure, broken_verifier
from hyperagents.sandbox.host.client import SandboxDied, SandboxError
from hyperagents.sandbox.host.environment import Environment
from hyperagents.trials.container_task import BREAKDOWNS, NEEDS_PROCESSES, ContainerTask, doubt_about
from hyperagents.trials.series import UNGRADABLE, SeriesRun


class _OutageOver(Exception):
    """The trial met a mirror that was down, and is up again."""

    def __init__(self, *, hit_the_agent: bool) -> None:
        self.hit_the_agent = hit_the_agent


@dataclass(kw_only=True)
class ContainerSeriesRun(SeriesRun):
    """It has one task, since each has a Job of its own."""

    place: ContainerTask
    _runs: int = field(default=0, init=False)
    _verifiers_connections: list[Connection] = field(default_factory=list, init=False)

    @property
    def _answer_is_the_container(self) -> bool:
        """Then a stored answer cannot be graded once its container is gone, and the agent runs again."""
        return not self.place.host.containers.verifier

    async def _score_all(self, positions: Collection[int]) -> None:
        for position in positions:
            record = self._ungraded.get(position)
            if record and record.trace.has_answer and self._answer_is_the_container:
                del self._ungraded[position]
            while position not in self.graded:
                self._runs += 1
                try:
                    await self._run(position)
                except _OutageOver as outage:
                    if outage.hit_the_agent or self._answer_is_the_container:
                        del self._ungraded[position]

    async def _run(self, position: int) -> None:
        await self.place.mirrors.require_up()
        self._verifiers_connections = []
        try:
            if position not in self._ungraded:
                await self._answer_afresh(position)
            has_failed = self._ungraded[position].trial.fault is not None
            await self._grade(None if has_failed else await self.place.for_verifier(), position)
        except (SandboxDied, SandboxError, DomainFailure) as error:
            self._verifiers_connections += self.place.mirrors.take()
            # Root can break any program that the domain relies on, so here it takes the reference to tell.
            if isinstance(error, DomainFailure) and (error.has_answer or error.missing or not self.answering.by_seed):
                error.if_the_answers = error.if_the_answers or Fault.of(Cause.UNGRADABLE, UNGRADABLE)
            await self._blame(position, error)

    async def _answer_afresh(self, position: int) -> None:
        environment: Environment

        async def set_up() -> Environment:
            nonlocal environment
            environment = await self.place.for_agent()
            await self.answering.respondent.install(environment, 1)
            return environment

        if await self._verifiers.is_known_broken(position):  # no agent is paid for while that lasts
            await self._require_sound(position, 0)
        self.place.mirrors.take()
        record = await self.answering.answer(await set_up(), position, self.tasks[position], anew=set_up)
        try:
            if record.trial.fault:
                record = await self._with_answer_left(record, environment)
            await self.place.host.end_agent()
        finally:
            self._ungraded[position] = replace(record, trace=record.trace.but(connections=self.place.mirrors.take()))
        if record.trace.has_answer:
            await self._store_ungraded(position)

    async def _with_answer_left(self, record: TrialRecord, environment: Environment) -> TrialRecord:
        with suppress(AgentFailure):  # then it left nothing that can be taken, and its first failure stands
            if (answer := await self.place.answer_in(environment, self._grading.domain.answer_left)) is not None:
                trace = record.trace.but(has_answer=True, answer=answer, stopped_by=record.trial.fault)
                return TrialRecord(record.trial.but(fault=None), trace)
        return record

    async def _store_ungraded(self, position: int) -> None:
        """Where an earlier run's answer stands in the archive, it is still this one that is graded."""
        if position not in self._stored_ungraded:
            await self._store(position, self._ungraded[position])
            self._stored_ungraded.add(position)

    async def _keep_graded(self, position: int, record: TrialRecord, grade: Grade) -> None:
        self._verifiers_connections += self.place.mirrors.take()
        doubt = doubt_about(grade, self._verifiers_connections)
        if await self._verifiers.must_check(position, grade.score) or doubt:
            await self._require_sound(position, grade.score, doubt)
        await self._keep(position, record)

    async def _keep(self, position: int, record: TrialRecord) -> None:
        if not record.trial.reused_from:
            self._verifiers_connections += self.place.mirrors.take()
            agents = [each for each in record.trace.connections if each.phase == "agent"]
            record = replace(record, trace=record.trace.but(connections=[*agents, *self._verifiers_connections]))
            if record.trial.score != 1:
                await self._rule_out_outage(record.trace.connections)
        await super()._keep(position, record)

    async def _rule_out_outage(self, connections: list[Connection]) -> None:
        if not any(each.outcome == "Unreachable" for each in connections):
            return
        await self.place.mirrors.require_up()
        for phase in ("agent", "verify") if self._runs < MOST_RUNS else ():
            if await self.place.mirrors.has_recovered(each for each in connections if each.phase == phase):
                raise _OutageOver(hit_the_agent=phase == "agent")

    async def _require_sound(self, position: int, score: float, doubt: str = "") -> None:
        if flaw := await self._flaw_in_verifier(position, score):
            with_agent = f"With the agent's work: {doubt}. " if doubt else ""
            raise broken_verifier(self.series.domain, self.tasks[position].id, f"{with_agent}With its solution: {flaw}")

    async def _copes_with_reference(self, position: int) -> bool:
        return not await self._flaw_in_verifier(position, 0)

    async def _flaw_in_verifier(self, position: int, score: float) -> str:
        """The probe, in fresh containers. `score` is what the verifier gave the agent."""
        if self._verifiers.is_waived(position):
            return ""
        await self.place.mirrors.require_up()
        try:
            flaw = await self._rehearse(position, score)
        except BREAKDOWNS as error:
            flaw = str(error) or "it fails"
        self.place.mirrors.take()
        await self._verifiers.record(position, flaw)
        return flaw

    async def _rehearse(self, position: int, score: float) -> str:
        async def grade_empty() -> Grade:
            return await self.place.rehearse(self._grading.domain.empty_answer) or Grade(0)

        reference, needs_processes = await self.place.rehearse_reference()
        if needs_processes:
            return NEEDS_PROCESSES
        grade = reference or await grade_empty()
        if grade.doubt and grade.score <= score:
            return grade.doubt
        return await self._verifiers.flaw_shown_by(position, reference, score, grade_empty)
