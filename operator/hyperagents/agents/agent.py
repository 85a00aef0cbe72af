"""An agent is a command that runs in an environment, and answers what it is asked."""

from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol

from hyperagents.agents.relay import Session
from hyperagents.api.base import Json
from hyperagents.api.progress import shorten
from hyperagents.sandbox.host.client import MOST_LINE_BYTES, MOST_OUTPUT_BYTES, Process
from hyperagents.sandbox.host.environment import Environment


class RunningAgent(Protocol):
    async def call(self, arguments: Json, workplace: str | None = None) -> Any:
        """Raises AgentFailure. `workplace` is a folder with files to work on, if there is one."""


class Agent(Protocol):
    async def install(self, environment: Environment, *, runs: int = 1) -> None:
        """Makes it ready to be started about that many times."""

    def running(self, environment: Environment, session: Session | None) -> AbstractAsyncContextManager[RunningAgent]:
        """For one trial or edit. Without a session it reaches no model."""

    async def why_broken(self, environment: Environment) -> str | None:
        """Why it cannot even start there, if it cannot. The environment must be fresh, and is not afterwards."""


def model_variables(environment: Environment, key: str = "none") -> dict[str, str]:
    url = environment.gateway_url
    openai = {"OPENAI_API_KEY": key, "OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_BASE": f"{url}/v1"}
    return openai | {"ANTHROPIC_API_KEY": key, "ANTHROPIC_BASE_URL": url}


def how_it_ended(process: Process) -> str:
    if process.overflowed:
        return (
            f"it exceeded the limit of {MOST_LINE_BYTES >> 20} MiB an answer or {MOST_OUTPUT_BYTES >> 20} MiB printed"
        )
    code = process.code or 0
    ending = f"was killed by signal {-code}, perhaps for memory" if code < 0 else f"exited with code {code}"
    return f"it {ending}: {last_lines(process.log)}".removesuffix(": ")


def last_lines(log: str) -> str:
    return shorten("\n".join(log.strip().splitlines()[-6:]), 800)
