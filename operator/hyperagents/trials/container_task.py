"""One task in its containers: from a fresh one to the verifier, for agents and for reference solutions alike."""

from collections.abc import Iterable
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from hyperagents.api.container import AllowHosts, Connection, Phase
from hyperagents.api.progress import Blocked, Reason
from hyperagents.domain import AgentFailure, Grade, Task
from hyperagents.records.trial_faults import DomainFailure
from hyperagents.sandbox.host.client import SandboxDied, SandboxError
from hyperagents.sandbox.host.containers import ContainerHost
from hyperagents.sandbox.host.environment import Environment
from hyperagents.trials.grading import AnswerOf, Grading
from hyperagents.trials.handle import domain_code
from hyperagents.trials.mirrors import Mirrors

BREAKDOWNS = (AgentFailure, DomainFailure, SandboxDied, SandboxError)
NEEDS_PROCESSES = (
    "its tests need a server that the solution leaves running; name the task in options.keepProcesses, "
    "or in your own domain set keeps_processes"
)


class ContainerTask:
    def __init__(self, task: Task, host: ContainerHost, grading: Grading) -> None:
        self.task, self.host, self._grading = task, host, grading
        self._killed_processes = False
        name = grading.prepared.name
        allowed = grading.spec.domain(name).allow_hosts or AllowHosts()
        self.mirrors = Mirrors(grading.relay.gateway, name, allowed, host.containers.hosts)

    async def for_agent(self) -> Environment:
        """A fresh container, as the domain sets it up. No agent has had a hand in what fails here."""
        self.mirrors.open(sandbox := await self.host.fresh(), "agent")
        try:
            with domain_code(lambda: "", has_answer=False):
                await self._grading.domain.set_up(self.task, self._grading.plain_handle("set-up", sandbox))
        except BREAKDOWNS as error:
            where = f"the container of task {self.task.id!r:.100} of {self._grading.prepared.name}"
            raise Blocked(Reason.SANDBOX_UNFIT, f"{where} cannot be set up; fix its image: {error}") from None
        return sandbox

    async def for_verifier(self, *, keeping: bool = False) -> Environment:
        self.mirrors.open(sandbox := await self.host.for_verifier(keeping=keeping), "verify")
        return sandbox

    async def answer_in(self, environment: Environment, answer_of: AnswerOf) -> Any:
        """One that the domain gives without asking an agent."""
        async with aclosing(self._grading.plain_handle("rehearsal", environment)) as handle:
            with domain_code(lambda: "", has_answer=False):
                return await answer_of(self.task, handle)

    async def rehearse(self, answer_of: AnswerOf, *, keeping: bool = False) -> Grade | None:
        """Grades the domain's own answer, if it has one. Raises one of BREAKDOWNS."""
        self.mirrors.take()
        if (answer := await self.answer_in(await self.for_agent(), answer_of)) is None:
            return None
        containers = self.host.containers
        self._killed_processes = not (containers.verifier or containers.keeps_processes or keeping) and (
            await self.host.has_processes()
        )
        grade = await self._grading.grade(self.task, "rehearsal", answer, await self.for_verifier(keeping=keeping), [])
        connections = self.mirrors.take()
        excuse = _joined(_missed(connections, "agent", "the solution"), grade.excuse)
        return replace(grade, doubt=doubt_about(grade, connections), excuse=excuse)

    async def rehearse_reference(self) -> tuple[Grade | None, bool]:
        """Its grade, and whether it does better if the processes that it leaves are kept. Raises one of BREAKDOWNS."""
        reference_answer = self._grading.domain.reference_answer
        grade = await self.rehearse(reference_answer)
        if not grade or grade.score == 1 or not self._killed_processes:
            return grade, False
        kept = await self.rehearse(reference_answer, keeping=True)
        return grade, bool(kept and kept.score > grade.score)


def doubt_about(grade: Grade, connections: Iterable[Connection]) -> str:
    """Why a score short of full marks may be the verifier's doing, if it may."""
    return "" if grade.score == 1 else _joined(_missed(connections, "verify", "the tests"), grade.doubt)


def _missed(connections: Iterable[Connection], phase: Phase, who: str) -> str:
    missed = [f"{c.host}:{c.port}" for c in connections if c.phase == phase and c.outcome != "Connected"]
    return f"{who} could not reach {', '.join(missed[:5])}; see allowHosts.{phase}" if missed else ""


def _joined(*reasons: str) -> str:
    return "; ".join(filter(None, reasons))
