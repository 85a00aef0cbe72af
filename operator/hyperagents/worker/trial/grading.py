"""Turns an answer into a stored result."""

import json
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass

from hyperagents.api.progress import Blocked, Reason, shorten
from hyperagents.api.records import Answer, TaskResult
from hyperagents.api.run import PreparedDomain
from hyperagents.archive.tree import Tree
from hyperagents.domain import AgentFailure, Domain, Grade, Task
from hyperagents.sandbox.client import Sandbox, SandboxError
from hyperagents.sandbox.host import SandboxHost
from hyperagents.worker.agent import agent_folder, import_failure
from hyperagents.worker.relay import Relay
from hyperagents.worker.transcript import Transcript
from hyperagents.worker.trial.handle import TaskHandle

MOST_KEPT_CHARACTERS = 10_000


@dataclass(frozen=True)
class Grading:
    """How one domain's answers are graded, in a run and in `domain check` alike."""

    domain: Domain
    prepared: PreparedDomain
    relay: Relay
    grader: Tree | None

    @property
    def needs_sandbox(self) -> bool:
        return self.domain.grades_in_sandbox or self.grader is not None

    async def require_fit_sandbox(self, host: SandboxHost) -> None:
        name = self.prepared.name
        try:
            lack = await self.domain.check_sandbox(TaskHandle("check", name, await host.fresh(), self.relay.ask))
        except SandboxError as error:
            lack = str(error)
        if self.grader and (failure := await import_failure(await host.fresh(), self.grader, ["task_agent"])):
            lack = f"its grader does not import there: {failure}"
        if lack:
            raise Blocked(Reason.SANDBOX_UNFIT, f"the sandbox cannot serve the domain {name!r}: {lack}")

    async def set_up(self, host: SandboxHost) -> Sandbox:
        sandbox = await host.fresh()
        if self.grader:
            await sandbox.put(agent_folder(sandbox), self.grader)
        return sandbox

    async def grade(self, task: Task, position: int, answer: Answer, sandbox: Sandbox | None) -> Grade:
        if answer.failure is not None:
            return failed(answer.failure)
        prepared, grant = self.prepared, None
        try:
            async with AsyncExitStack() as stack:
                if self.grader:  # its transcript is dropped, since it holds what the grader was shown
                    limits = prepared.task_limits, prepared.task_timeout_seconds
                    grant = await stack.enter_async_context(self.relay.grant("judge", *limits, Transcript()))
                handle = TaskHandle(
                    str(position), prepared.name, sandbox if self.needs_sandbox else None, self.relay.ask, grant
                )
                return await self.domain.grade(task, answer.value, await stack.enter_async_context(aclosing(handle)))
        except AgentFailure as error:
            return failed(str(error))
        except TimeoutError:
            if not grant:
                raise
            return Grade(0, feedback="The grader ran out of time.", remark="the grader ran out of time")


def failed(failure: str) -> Grade:
    return Grade(0, valid=False, feedback=f"The agent failed: {failure}")


def as_result(domain: Domain, task: Task, answer: Answer, graded: Grade) -> TaskResult:
    value = "" if answer.failure else domain.shown(answer.value)
    shown = value if isinstance(value, str) else json.dumps(value)
    expected = domain.expected(task)
    return TaskResult(
        id=task.id,
        score=graded.score,
        valid=graded.valid,
        prediction=shorten(shown, MOST_KEPT_CHARACTERS),
        expected=expected and shorten(expected, MOST_KEPT_CHARACTERS),
        feedback=shorten(graded.feedback, MOST_KEPT_CHARACTERS),
    )
