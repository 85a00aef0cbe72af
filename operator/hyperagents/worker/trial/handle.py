"""The Handle that a domain gets for one task."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from typing import Any

from hyperagents.api.base import Json
from hyperagents.archive.tree import BadTree, File
from hyperagents.domain import AgentFailure, Completed
from hyperagents.sandbox.client import Sandbox
from hyperagents.worker import agent
from hyperagents.worker.relay import Grant

Judge = Callable[[str, str], Awaitable[str]]


class TaskHandle:
    def __init__(self, name: str, domain: str, sandbox: Sandbox | None, judge: Judge, grant: Grant | None = None):
        self._name, self._domain, self._maybe_sandbox, self._judge, self._grant = name, domain, sandbox, judge, grant
        self._agent: agent.AgentProcess | None = None
        self._stack = AsyncExitStack()

    async def aclose(self) -> None:
        await self._stack.aclose()

    @property
    def folder(self) -> str:
        return f"{self._sandbox.root}/tasks/{self._name}"

    async def ask(self, inputs: Json) -> Any:
        if not self._grant:
            raise RuntimeError(
                "only Domain.attempt can ask the agent, and only with a grader can Domain.grade ask that"
            )
        if not self._agent:
            self._agent = await self._stack.enter_async_context(agent.running(self._sandbox, "task_agent", self._grant))
        return await self._agent.call({"domain": self._domain} | inputs)

    async def judge(self, prompt: str, model: str = "judge") -> str:
        if not self._grant:
            return await self._judge(model, prompt)
        with self._grant.clock.paused():
            return await self._judge(model, prompt)

    async def put(self, files: Mapping[str, str | bytes]) -> None:
        tree = {path: File(data if isinstance(data, bytes) else data.encode()) for path, data in files.items()}
        await self._sandbox.put(self.folder, tree)

    async def get(self, paths: Sequence[str]) -> dict[str, bytes]:
        try:
            return {path: file.content for path, file in (await self._sandbox.get(self.folder, paths)).items()}
        except BadTree as error:
            raise AgentFailure(f"its files cannot be taken: {error}") from None

    async def run(self, argv: Sequence[str], seconds: float, env: Mapping[str, str] | None = None) -> Completed:
        await self.put({})
        return await self._sandbox.run(argv, self.folder, seconds, env)

    @property
    def _sandbox(self) -> Sandbox:
        if not self._maybe_sandbox:
            raise RuntimeError("to use the sandbox in Domain.grade, set grades_in_sandbox = True")
        return self._maybe_sandbox
