"""Makes a command of an agent's Python class or function, by way of `sandbox/guest/runner.py`."""

import json
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json

from hyperagents.agents.agent import RunningAgent, how_it_ended, last_lines
from hyperagents.agents.relay import Session
from hyperagents.agents.variables import AGENT, Variables
from hyperagents.api.base import Json
from hyperagents.archive.tree import Tree
from hyperagents.domain import AgentFailure
from hyperagents.sandbox.host.client import Process, SandboxDied, SandboxError
from hyperagents.sandbox.host.environment import Environment

IMPORT_SECONDS = 300
# For fewer runs than this, loading libraries ahead takes longer than it saves.
RUNS_WORTH_A_TEMPLATE = 3


@dataclass(frozen=True)
class PythonAgent:
    tree: Tree
    module: str
    variables: Variables = field(default_factory=Variables)
    folder_name: str = "agent"
    also_imports: Sequence[str] = ()
    """Other modules without which it counts as broken."""

    async def install(self, environment: Environment, *, runs: int = 1) -> None:
        folder = self._folder(environment)
        await environment.put(folder, self.tree)
        if runs >= RUNS_WORTH_A_TEMPLATE:
            await environment.start_template(runner(environment, "template"), folder, self._variables(environment))

    @asynccontextmanager
    async def running(self, environment: Environment, session: Session | None) -> AsyncIterator[RunningAgent]:
        argv = runner(environment, self.module, f"{environment.root}/history-{secrets.token_hex(8)}.md")
        variables = self._variables(environment, session.key if session else "none")
        async with environment.process(argv, self._folder(environment), variables, fork=True) as process:
            try:
                yield _Runner(process)
            finally:
                if session:
                    session.printed = process.log

    async def why_broken(self, environment: Environment) -> str | None:
        argv = runner(environment, "check", *dict.fromkeys([self.module, *self.also_imports]))
        try:
            await self.install(environment)
            result = await environment.run(
                argv, self._folder(environment), IMPORT_SECONDS, self._variables(environment)
            )
        except (SandboxDied, SandboxError) as error:
            return f"importing it brought the sandbox down: {error}"
        if result.code is None:
            return f"importing it takes more than {IMPORT_SECONDS} s"
        # Exit code 0 alone could be the agent's own sys.exit().
        return None if result.code == 0 and "true\n" in result.output else last_lines(result.output) or "it exits"

    def _folder(self, environment: Environment) -> str:
        return f"{environment.root}/{self.folder_name}"

    def _variables(self, environment: Environment, key: str = "none") -> dict[str, str]:
        return self.variables.of(environment, key, {AGENT: self._folder(environment)})


@dataclass(frozen=True)
class _Runner:
    """It gets a line of JSON for each question, and answers with one. It stays in the agent's own folder."""

    process: Process

    async def call(self, arguments: Json, workplace: str | None = None) -> Any:
        self.process.write(json.dumps(arguments).encode() + b"\n")
        if (line := await self.process.read_line()) is None:
            raise AgentFailure(how_it_ended(self.process))
        try:
            from_json(b"[[[[%b]]]]" % line)  # its record nests it deeper, and must be readable too
            return from_json(line, allow_inf_nan=False)
        except ValueError as error:
            raise AgentFailure(f"its answer is not JSON that can be stored: {error}") from None


def runner(environment: Environment, *arguments: str) -> list[str]:
    return [*environment.python, f"{environment.control}/runner.py", *arguments]
