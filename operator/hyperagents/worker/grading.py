"""Turns an answer into a stored result."""

import json

from hyperagents.api.progress import Blocked, Reason, shorten
from hyperagents.api.records import Answer, TaskResult
from hyperagents.domain import AgentFailure, Domain, Grade, Handle, Task
from hyperagents.sandbox.client import SandboxError

MOST_KEPT_CHARACTERS = 10_000


async def grade(domain: Domain, task: Task, answer: Answer, handle: Handle) -> Grade:
    try:
        if answer.failure is None:
            return await domain.grade(task, answer.value, handle)
        failure = answer.failure
    except AgentFailure as error:
        failure = str(error)
    return failed(failure)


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


async def require_fit_sandbox(domain: Domain, name: str, handle: Handle) -> None:
    try:
        lack = await domain.check_sandbox(handle)
    except SandboxError as error:
        lack = str(error)
    if lack:
        raise Blocked(Reason.SANDBOX_UNFIT, f"the sandbox cannot serve the domain {name!r}: {lack}")
