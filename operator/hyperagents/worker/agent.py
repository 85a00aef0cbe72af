"""Runs an agent's own code, in the sandbox."""

import json
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Literal

from pydantic_core import from_json

from hyperagents.api.progress import shorten
from hyperagents.archive.tree import Tree
from hyperagents.domain import AgentFailure
from hyperagents.sandbox.client import MOST_LINE_BYTES, MOST_OUTPUT_BYTES, Process, Sandbox, SandboxDied, SandboxError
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


@asynccontextmanager
async def running(sandbox: Sandbox, role: Literal["task", "meta"], grant: Grant) -> AsyncIterator[AgentProcess]:
    argv = ["python3", f"{sandbox.control}/runner.py", role, f"{sandbox.root}/history-{secrets.token_hex(8)}.md"]
    access = {"OPENAI_API_KEY": grant.key, "OPENAI_BASE_URL": sandbox.model_url, "OPENAI_API_BASE": sandbox.model_url}
    quiet = {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}  # an agent's litellm would wait for a download
    async with sandbox.process(argv, agent_folder(sandbox), access | quiet) as process:
        try:
            yield AgentProcess(process)
        finally:
            if process.log.strip():
                grant.transcript.note("printed by the agent", process.log)


async def import_failure(sandbox: Sandbox, tree: Tree) -> str | None:
    """Why this agent does not import, if it does not. The sandbox must be fresh, and is not afterwards."""
    try:
        await sandbox.put(agent_folder(sandbox), tree)
        argv = ["python3", f"{sandbox.control}/runner.py", "check"]
        result = await sandbox.run(argv, agent_folder(sandbox), IMPORT_SECONDS)
    except (SandboxDied, SandboxError) as error:
        return f"importing it brought the sandbox down: {error!r}"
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
