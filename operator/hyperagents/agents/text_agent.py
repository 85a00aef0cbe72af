"""A prompt as an agent. It has no code, so the worker makes its model calls itself."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from hyperagents.agents.agent import RunningAgent
from hyperagents.agents.chat import chat
from hyperagents.agents.prompt import BadPrompt, Prompt
from hyperagents.agents.relay import Session
from hyperagents.api.base import Json
from hyperagents.archive.tree import Tree
from hyperagents.domain import AgentFailure
from hyperagents.sandbox.host.environment import Environment


class InWorker(ABC):
    """An agent that needs nothing of an environment."""

    @abstractmethod
    async def answer(self, session: Session, inputs: Json) -> Any: ...

    async def install(self, environment: Environment, *, runs: int = 1) -> None:
        return

    @asynccontextmanager
    async def running(self, environment: Environment, session: Session | None) -> AsyncIterator[RunningAgent]:
        assert session
        yield _Running(partial(self.answer, session))

    async def why_broken(self, environment: Environment) -> str | None:
        return None


@dataclass(frozen=True)
class _Running:
    answer: Callable[[Json], Awaitable[Any]]

    async def call(self, arguments: Json, workplace: str | None = None) -> Any:
        return await self.answer(arguments)


@dataclass(frozen=True)
class TextAgent(InWorker):
    tree: Tree

    @cached_property
    def _prompt(self) -> Prompt:
        return Prompt.of(self.tree)

    def messages(self, inputs: Json) -> list[Json]:
        try:
            return self._prompt.messages(inputs)
        except BadPrompt as error:
            raise AgentFailure(str(error)) from None

    async def answer(self, session: Session, inputs: Json) -> str:
        return (await chat(session, self.messages(inputs))).text

    async def why_broken(self, environment: Environment) -> str | None:
        try:
            Prompt.of(self.tree)
        except BadPrompt as error:
            return str(error)
        return None
