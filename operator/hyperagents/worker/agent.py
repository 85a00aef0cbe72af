"""An agent is a command that runs in an environment. It gets a line of JSON for each question, and answers with one."""

import json
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, Protocol

from pydantic_core import from_json

from hyperagents.api.progress import shorten
from hyperagents.domain import AgentFailure
from hyperagents.sandbox.client import MOST_LINE_BYTES, MOST_OUTPUT_BYTES, Process
from hyperagents.sandbox.environment import Environment
from hyperagents.worker.relay import Session


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    cwd: str
    env: Mapping[str, str]
    may_fork: bool = False


class Agent(Protocol):
    async def install(self, environment: Environment, *, runs: int = 1) -> None:
        """Makes it ready to be started about that many times."""

    def command(self, environment: Environment) -> Command: ...

    async def why_broken(self, environment: Environment) -> str | None:
        """Why it cannot even start there, if it cannot. The environment must be fresh, and is not afterwards."""


class AgentProcess:
    def __init__(self, process: Process) -> None:
        self._process = process

    async def call(self, arguments: Any) -> Any:
        self._process.write(json.dumps(arguments).encode() + b"\n")
        if (line := await self._process.read_line()) is None:
            raise AgentFailure(_how_it_ended(self._process))
        try:
            from_json(b"[[[[%b]]]]" % line)  # its record nests it deeper, and must be readable too
            return from_json(line, allow_inf_nan=False)
        except ValueError as error:
            raise AgentFailure(f"its answer is not JSON that can be stored: {error}") from None


def model_variables(environment: Environment, key: str = "none") -> dict[str, str]:
    url = environment.gateway_url
    openai = {"OPENAI_API_KEY": key, "OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_BASE": f"{url}/v1"}
    return openai | {"ANTHROPIC_API_KEY": key, "ANTHROPIC_BASE_URL": url}


@asynccontextmanager
async def running(agent: Agent, environment: Environment, session: Session | None) -> AsyncIterator[AgentProcess]:
    """Without a session it reaches no model."""
    command = agent.command(environment)
    variables = {**command.env, **model_variables(environment, session.key if session else "none")}
    async with environment.process(command.argv, command.cwd, variables, fork=command.may_fork) as process:
        try:
            yield AgentProcess(process)
        finally:
            if session:
                session.printed = process.log


def _how_it_ended(process: Process) -> str:
    if process.overflowed:
        return (
            f"it exceeded the limit of {MOST_LINE_BYTES >> 20} MiB an answer or {MOST_OUTPUT_BYTES >> 20} MiB printed"
        )
    code = process.code or 0
    ending = f"was killed by signal {-code}, perhaps for memory" if code < 0 else f"exited with code {code}"
    return f"it {ending}: {last_lines(process.log)}".removesuffix(": ")


def last_lines(log: str) -> str:
    return shorten("\n".join(log.strip().splitlines()[-6:]), 800)
