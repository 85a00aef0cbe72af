"""Stands in for the sandbox in a Job that has none. It refuses to hold a file or to run anything."""

from typing import Any, NoReturn, Self

from hyperagents.api.progress import Blocked, Reason


def _refuse() -> NoReturn:
    raise Blocked(
        Reason.SANDBOX_UNFIT,
        "a text agent's Jobs have no sandbox, and the domain or an agent asks for one; "
        "start a new run from an agent that has a task_agent.py",
    )


class AbsentSandbox:
    """Both an `Environments` and its one `Environment`."""

    def __init__(self) -> None:
        self.root = self.control = self.gateway_url = ""
        self.workdir: str | None = None
        self.python: list[str] = []
        self.variables: dict[str, str] = {}
        self.mounts: dict[str, str] = {}

    async def fresh(self) -> Self:
        return self

    async def put(self, *_: Any, **__: Any) -> NoReturn:
        _refuse()

    get = pack = unpack = empty = run = start_template = put

    def process(self, *_: Any, **__: Any) -> NoReturn:
        _refuse()

    def discard(self, folder: str) -> None:
        pass

    async def kill_processes(self) -> None:
        pass

    def kill_only_largest(self, on: bool = True) -> None:
        pass
