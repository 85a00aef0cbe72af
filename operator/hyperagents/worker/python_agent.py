"""Makes a command of an agent's Python class or function, by way of `sandbox/runner.py`."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from hyperagents.archive.tree import Tree
from hyperagents.sandbox.client import SandboxDied, SandboxError
from hyperagents.sandbox.environment import Environment
from hyperagents.sandbox.host import PACKAGES
from hyperagents.worker.agent import Command, last_lines, model_variables

IMPORT_SECONDS = 300
# For fewer runs than this, loading libraries ahead takes longer than it saves.
RUNS_WORTH_A_TEMPLATE = 3


@dataclass(frozen=True)
class PythonAgent:
    tree: Tree
    module: str
    also_imports: Sequence[str] = ()
    """Other modules without which it counts as broken."""
    folder_name: str = "agent"

    def folder(self, environment: Environment) -> str:
        return f"{environment.root}/{self.folder_name}"

    async def install(self, environment: Environment, *, runs: int = 1) -> None:
        await environment.put(self.folder(environment), self.tree)
        if runs >= RUNS_WORTH_A_TEMPLATE:
            variables = _variables(environment) | model_variables(environment)
            await environment.start_template(_runner(environment, "template"), self.folder(environment), variables)

    def command(self, environment: Environment) -> Command:
        argv = _runner(environment, self.module, f"{environment.root}/history-{secrets.token_hex(8)}.md")
        return Command(argv, self.folder(environment), _variables(environment), may_fork=True)

    async def why_broken(self, environment: Environment) -> str | None:
        argv = _runner(environment, "check", *dict.fromkeys([self.module, *self.also_imports]))
        variables = _variables(environment) | model_variables(environment)
        try:
            await self.install(environment)
            result = await environment.run(argv, self.folder(environment), IMPORT_SECONDS, variables)
        except (SandboxDied, SandboxError) as error:
            return f"importing it brought the sandbox down: {error}"
        if result.code is None:
            return f"importing it takes more than {IMPORT_SECONDS} s"
        # Exit code 0 alone could be the agent's own sys.exit().
        return None if result.code == 0 and "true\n" in result.output else last_lines(result.output) or "it exits"


def _runner(environment: Environment, *arguments: str) -> list[str]:
    return ["python3", f"{environment.control}/runner.py", *arguments]


def _variables(environment: Environment) -> dict[str, str]:
    return {
        "PYTHONPATH": f"{environment.control}/{PACKAGES}",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",  # an agent's litellm would wait for a download
    }
