"""One task in its containers: from a fresh one to the verifier, for agents and for reference solutions alike."""

from collections.abc import Awaitable, Callable, Iterable
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from hyperagents.api.container import AllowHosts, Connection
from hyperagents.api.progress import Blocked, Reason
from hyperagents.domain import AgentFailure, Grade, Handle, Task
from hyperagents.faults.trials import DomainFailure
from hyperagents.sandbox.client import SandboxDied, SandboxError
from hyperagents.sandbox.containers import ContainerHost
from hyperagents.sandbox.environment import Environment
from hyperagents.worker.trial.grading import Grading
from hyperagents.worker.trial.handle import domain_code
from hyperagents.worker.trial.mirrors import Mirrors

BREAKDOWNS = (AgentFailure, DomainFailure, SandboxDied, SandboxError)


class ContainerTask:
    def __init__(self, task: Task, host: ContainerHost, grading: Grading) -> None:
        self.task, self.host, self._grading = task, host, grading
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

    async def for_verifier(self) -> Environment:
        self.mirrors.open(sandbox := await self.host.for_verifier(), "verify")
        return sandbox

    async def rehearse(self, answer_of: Callable[[Task, Handle], Awaitable[Any]]) -> Grade | None:
        """Grades the domain's own answer, if it has one. Raises one of BREAKDOWNS."""
        self.mirrors.take()
        async with aclosing(self._grading.plain_handle("rehearsal", await self.for_agent())) as handle:
            with domain_code(lambda: "", has_answer=False):
                answer = await answer_of(self.task, handle)
        if answer is None:
            return None
        grade = await self._grading.grade(self.task, "rehearsal", answer, await self.for_verifier(), [])
        return replace(grade, doubt=doubt_about(grade, self.mirrors.take()))


def doubt_about(grade: Grade, connections: Iterable[Connection]) -> str:
    """Why a score short of full marks may be the verifier's doing, if it may."""
    if grade.score == 1:
        return ""
    missed = [f"{c.host}:{c.port}" for c in connections if c.phase == "verify" and c.outcome != "Connected"]
    blocked = f"the tests could not reach {', '.join(missed[:5])}; see allowHosts.verify" if missed else ""
    return "; ".join(filter(None, [blocked, grade.doubt]))
