"""A task's own containers as the environment of one trial at a time. Each run of a contender gets a fresh one."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar

from hyperagents.api.container import AllowHosts, Connection, Phase
from hyperagents.api.progress import Blocked, Reason
from hyperagents.domain import AgentFailure, Grade
from hyperagents.records.fault import Cause, Fault
from hyperagents.records.trial import TrialRecord
from hyperagents.records.trial_faults import MOST_RUNS, DomainFailure
from hyperagents.sandbox.host.containers import ContainerHost
from hyperagents.sandbox.host.environment import Environment
from hyperagents.trials.contenders import Attempt, Contender
from hyperagents.trials.environment import Place, Step
from hyperagents.trials.grading import UNGRADABLE
from hyperagents.trials.handle import domain_code
from hyperagents.trials.mirrors import Mirrors
from hyperagents.trials.task import BREAKDOWNS, FinishedTrial, TrialTask

T = TypeVar("T")


@dataclass(frozen=True)
class OwnContainers:
    host: ContainerHost

    @asynccontextmanager
    async def open(self, contender: Contender, task: TrialTask) -> AsyncIterator[Place]:
        grading, name = task.grading, task.grading.prepared.name
        allowed = grading.spec.domain(name).allow_hosts or AllowHosts()
        mirrors = Mirrors(grading.relay.gateway, name, allowed, self.host.containers.hosts)
        await mirrors.require_up()
        yield _ContainerPlace(self.host, mirrors, contender, task)


@dataclass
class _ContainerPlace:
    host: ContainerHost
    mirrors: Mirrors
    contender: Contender
    task: TrialTask
    _container: Environment = field(init=False)
    _runs: int = 1
    _killed_processes: bool = False

    @property
    def answer_outlives_it(self) -> bool:
        """Without a verifier of its own, a task is graded in the agent's container."""
        return self.host.containers.verifier is not None

    async def attempt(self, attempt: Attempt) -> TrialRecord:
        try:
            with self._suspecting_the_agent():
                attempt.so_far = await self.contender.attempt(attempt, self._fresh_container)
                if attempt.so_far.trial.fault:
                    attempt.so_far = await self._with_answer_left(attempt.so_far)
                self._killed_processes = await self._would_kill_own_processes()
                await self.host.end_agent(keeping=self.task.keeps_processes)
        finally:
            attempt.so_far = replace(attempt.so_far, trace=attempt.so_far.trace.but(connections=self.mirrors.take()))
        return attempt.so_far

    async def grade(self, work: Callable[[Environment | None], Awaitable[T]]) -> T:
        with self._suspecting_the_agent():
            self.mirrors.open(container := await self.host.for_verifier(keeping=self.task.keeps_processes), "verify")
            return await work(container)

    def finish(self, record: TrialRecord, grade: Grade | None) -> FinishedTrial:
        connections = [*(each for each in record.trace.connections if each.phase == "agent"), *self.mirrors.take()]
        if grade:
            doubt = "" if grade.score == 1 else _joined(_missed(connections, "verify", "the tests"), grade.doubt)
            excuse = _joined(_missed(connections, "agent", "the solution"), grade.excuse)
            grade = replace(grade, doubt=doubt, excuse=excuse)
        return FinishedTrial(
            replace(record, trace=record.trace.but(connections=connections)), grade, self._killed_processes
        )

    async def step_to_repeat(self, record: TrialRecord) -> Step | None:
        connections = record.trace.connections
        if record.trial.score == 1 or not any(each.outcome == "Unreachable" for each in connections):
            return None
        await self.mirrors.require_up()
        for phase in ("agent", "verify") if self._runs < MOST_RUNS else ():
            if await self.mirrors.has_recovered(each for each in connections if each.phase == phase):
                self._runs += 1
                return "grade" if phase == "verify" and self.answer_outlives_it else "attempt"
        return None

    async def _fresh_container(self) -> Environment:
        task, grading = self.task.task, self.task.grading
        self.mirrors.open(container := await self.host.fresh(), "agent")
        try:
            with domain_code(lambda: "", has_answer=False):
                await grading.domain.set_up(task, grading.plain_handle("set-up", container))
        except BREAKDOWNS as error:  # no agent has run yet
            where = f"the container of task {task.id!r:.100} of {grading.prepared.name}"
            raise Blocked(Reason.SANDBOX_UNFIT, f"{where} cannot be set up; fix its image: {error}") from None
        await self.contender.install(container, 1)
        self._container = container
        return container

    async def _with_answer_left(self, record: TrialRecord) -> TrialRecord:
        task, grading = self.task, self.task.grading
        with suppress(AgentFailure):  # it left no usable answer, so its first failure counts
            answer = await grading.own_answer(grading.domain.answer_left, task.task, task.name, self._container)
            if answer is not None:
                trace = record.trace.but(has_answer=True, answer=answer, stopped_by=record.trial.fault)
                return TrialRecord(record.trial.but(fault=None), trace)
        return record

    async def _would_kill_own_processes(self) -> bool:
        """Whether the domain's own answer has left a process, such as a server, that the verifier will miss."""
        are_kept = self.task.keeps_processes or self.host.containers.keeps_processes
        return not (self.contender.is_agent or self.answer_outlives_it or are_kept) and await self.host.has_processes()

    @contextmanager
    def _suspecting_the_agent(self) -> Iterator[None]:
        """As root, an agent can break the domain's programs. The reference answer later shows whose fault it is."""
        try:
            yield
        except DomainFailure as error:
            if error.has_answer or error.missing or not self.contender.is_seed:
                error.if_the_answers = error.if_the_answers or Fault.of(Cause.UNGRADABLE, UNGRADABLE)
            raise


def _missed(connections: Iterable[Connection], phase: Phase, who: str) -> str:
    missed = [f"{c.host}:{c.port}" for c in connections if c.phase == phase and c.outcome != "Connected"]
    return f"{who} could not reach {', '.join(missed[:5])}; see allowHosts.{phase}" if missed else ""


def _joined(*reasons: str) -> str:
    return "; ".join(filter(None, reasons))
