"""Where agent code runs, as workers see it. That is a Job's shared sandbox, or a task's own container."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from hyperagents.archive.tree import MOST_BYTES, File, Tree
from hyperagents.sandbox.host.client import Completed, Process


class Environment(Protocol):
    """Methods raise SandboxDied when all in it is gone, and SandboxError when one thing cannot be done."""

    root: str
    """A writable folder."""
    control: str
    """A read-only folder with our runtime and the agent's packages."""
    gateway_url: str
    """Where code in it reaches the gateway."""
    workdir: str | None
    """Set in a task's own container."""
    python: list[str]
    """The command that starts the interpreter for our runtime."""
    variables: dict[str, str]
    """What every process in it starts with."""
    mounts: dict[str, str]
    """The path of each of `agent.mounts`, by name."""

    async def put(self, folder: str, files: Mapping[str, File]) -> None: ...

    async def get(self, folder: str, only: Sequence[str] | None = None, most_bytes: int = MOST_BYTES) -> Tree: ...

    def discard(self, folder: str) -> None:
        """Removes it if it can, without waiting."""

    async def pack(self, paths: Sequence[str], exclude: Sequence[str]) -> bytes: ...

    async def unpack(self, packed: bytes, folder: str) -> None: ...

    async def empty(self, folder: str) -> None: ...

    async def run(
        self, argv: Sequence[str], cwd: str, seconds: float, env: Mapping[str, str] | None = None
    ) -> Completed: ...

    def process(
        self,
        argv: Sequence[str],
        cwd: str,
        env: Mapping[str, str] | None = None,
        *,
        merge_output: bool = False,
        fork: bool = False,
    ) -> AbstractAsyncContextManager[Process]: ...

    async def start_template(self, argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> None:
        """Starts the process from which those with `fork` come, where that is possible."""

    async def kill_processes(self) -> None: ...

    def kill_only_largest(self, on: bool = True) -> None:
        """Until the next reset, too much memory ends only the largest process, unless we started that one.

        That suits one agent on its own. Among several tasks the largest may be innocent, and a verifier whose test was
        killed would report a wrong answer.
        """


class Environments(Protocol):
    async def fresh(self) -> Environment:
        """One with no processes and no files. The one before it may not be used any more."""
