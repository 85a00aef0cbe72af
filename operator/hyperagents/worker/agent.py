"""Runs an agent's own code, in the sandbox."""

import json
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from pydantic_core import from_json

from hyperagents.api.progress import shorten
from hyperagents.archive.tree import Tree
from hyperagents.domain import AgentFailure
from hyperagents.sandbox.client import MOST_LINE_BYTES, MOST_OUTPUT_BYTES, Process, Sandbox, SandboxDied, SandboxError
from hyperagents.sandbox.host import PACKAGES
from hyperagents.worker.relay import Grant

IMPORT_SECONDS = 300


def agent_folder(sandbox: Sandbox) -> str:
    return f"{sandbox.root}/agent"


class AgentProcess:
    def __init__(self, process: Process) -> None:
        self._process = process

    async def call(self, arguments: Any) -> Any:
        self._process.write(json.dumps(arguments).encode() + b"\n")
        if (line := await self._process.read_line()) is None:
            raise AgentFailure(_how_it_ended(self._process))
        try:
            return from_json(line, allow_inf_nan=False)
        except ValueError as error:
            raise AgentFailure(f"its answer is not JSON that can be stored: {error}") from None


def _runner(sandbox: Sandbox, *arguments: str) -> list[str]:
    return ["python3", f"{sandbox.control}/runner.py", *arguments]


def _environment(sandbox: Sandbox, key: str = "none") -> dict[str, str]:
    return {
        "OPENAI_API_KEY": key,
        "OPENAI_BASE_URL": sandbox.model_url,
        "OPENAI_API_BASE": sandbox.model_url,
        "PYTHONPATH": f"{sandbox.control}/{PACKAGES}",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",  # an agent's litellm would wait for a download
    }


async def start_template(sandbox: Sandbox) -> None:
    """Until the next reset, agent processes are forked from one that has its libraries loaded. That is much faster."""
    await sandbox.start_template(_runner(sandbox, "template"), agent_folder(sandbox), _environment(sandbox))


@asynccontextmanager
async def running(sandbox: Sandbox, module: str, grant: Grant | None, folder: str = "") -> AsyncIterator[AgentProcess]:
    """Without a grant it reaches no model."""
    argv = _runner(sandbox, module, f"{sandbox.root}/history-{secrets.token_hex(8)}.md")
    environment = _environment(sandbox, grant.key) if grant else _environment(sandbox)
    async with sandbox.process(argv, folder or agent_folder(sandbox), environment, fork=True) as process:
        try:
            yield AgentProcess(process)
        finally:
            if process.log.strip() and grant:
                grant.transcript.note("printed by the agent", process.log)


async def import_failure(sandbox: Sandbox, tree: Tree, modules: Sequence[str]) -> str | None:
    """Why this agent does not import, if it does not. The sandbox must be fresh, and is not afterwards."""
    try:
        await sandbox.put(folder := agent_folder(sandbox), tree)
        result = await sandbox.run(_runner(sandbox, "check", *modules), folder, IMPORT_SECONDS, _environment(sandbox))
    except (SandboxDied, SandboxError) as error:
        return f"importing it brought the sandbox down: {error}"
    if result.code is None:
        return f"importing it takes more than {IMPORT_SECONDS} s"
    # Exit code 0 alone could be the agent's own sys.exit().
    return None if result.code == 0 and result.output.count("true\n") else _last_lines(result.output) or "it exits"


def _how_it_ended(process: Process) -> str:
    if process.overflowed:
        return f"it passed the limit of {MOST_LINE_BYTES >> 20} MiB an answer or {MOST_OUTPUT_BYTES >> 20} MiB printed"
    code = process.code or 0
    ending = f"was killed by signal {-code}, perhaps for memory" if code < 0 else f"exited with code {code}"
    return f"it {ending}: {_last_lines(process.log)}".removesuffix(": ")


def _last_lines(log: str) -> str:
    return shorten("\n".join(log.strip().splitlines()[-6:]), 800)
