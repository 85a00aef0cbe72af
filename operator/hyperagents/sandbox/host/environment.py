"""The place where agent code runs, as workers see it: a Job's shared sandbox, or a task's own container."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from hyperagents.archive.tree import MOST_BYTES, File, Tree
from hyperagents.sandbox.host.client import Completed, Process


class Environment(Protocol):
    """Methods raise SandboxDied if all its processes and files are gone, and SandboxError if one operation fails."""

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
    """The environment variables that every process starts with."""
    mounts: dict[str, str]
    """The path of each of `agent.mounts`, by name."""

    async def put(self, folder: str, files: Mapping[str, File]) -> None: ...

    async def get(self, folder: str, only: Sequence[str] | None = None, most_bytes: int = MOST_BYTES) -> Tree: ...

    def discard(self, folder: str) -> None:
        """Tries to remove the folder, without waiting."""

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
        """Starts the template process that `fork=True` forks from, if this environment supports that."""

    async def kill_processes(self) -> None: ...

    def kill_only_largest(self, on: bool = True) -> None:
        """Until the next reset, using too much memory kills only the largest process, unless we started that process.

        Use this only for one agent on its own. With several tasks, the largest process may belong to an innocent task.
        And a verifier whose test was killed would report a wrong answer.
        """


class Environments(Protocol):
    async def fresh(self) -> Environment:
        """An environment with no processes and no files. The previous one must not be used any more."""
