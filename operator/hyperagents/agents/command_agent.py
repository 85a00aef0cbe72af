"""Any program as an agent. It is started anew for each question."""

import json
import secrets
import shlex
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

from hyperagents.agents.agent import RunningAgent, how_it_ended, last_lines
from hyperagents.agents.command_line import anchored, filled
from hyperagents.agents.relay import Session
from hyperagents.agents.variables import AGENT, ANSWER, PROGRAMS, Variables
from hyperagents.api.base import Json
from hyperagents.archive.tree import BadTree, File, Tree, text_files
from hyperagents.domain import AgentFailure
from hyperagents.domain.images import from_data_url
from hyperagents.records.media import ImagePart, format_of, with_images
from hyperagents.sandbox.host.client import (
    KEPT_LOG_BYTES,
    MOST_LINE_BYTES,
    Process,
    ProgramMissing,
    SandboxDied,
    SandboxError,
)
from hyperagents.sandbox.host.environment import Environment

FIND_SECONDS = 60
INSTRUCTIONS = "instructions"
"""A meta command's one argument."""


@dataclass(frozen=True)
class CommandAgent:
    tree: Tree
    argv: Sequence[str]
    variables: Variables = field(default_factory=Variables)
    folder_name: str = "agent"
    is_meta: bool = False
    """Then it reads its instructions as plain text, and gives no answer."""

    def folder(self, environment: Environment) -> str:
        return f"{environment.root}/{self.folder_name}"

    async def install(self, environment: Environment, *, runs: int = 1) -> None:
        await environment.put(self.folder(environment), self.tree)

    @asynccontextmanager
    async def running(self, environment: Environment, session: Session | None) -> AsyncIterator[RunningAgent]:
        # Coding tools keep settings, locks and sessions in HOME, so trials cannot share one.
        scratch = f"{environment.root}/runs/{secrets.token_hex(8)}"
        runs = _Runs(self, environment, session.key if session else "none", scratch)
        # Coding tools start login shells, and an image's /etc/profile may replace PATH.
        profile = f"PATH=$PATH:{shlex.quote(f'{environment.root}/{PROGRAMS}')}\n"
        try:
            await environment.put(f"{scratch}/home", text_files({".profile": profile} if self.is_meta else {}))
            yield runs
        finally:
            environment.discard(scratch)
            if session:
                session.printed = runs.printed

    async def why_broken(self, environment: Environment) -> str | None:
        folder = self.folder(environment)
        variables = self.variables.of(environment, "none", {AGENT: folder})
        program = filled(_with_our_python(self.argv, environment)[:1], {}, variables)[0]
        # Isolated, so that the agent's files cannot affect it.
        argv = [*environment.python, "-I", "-S", f"{environment.control}/runner.py", "find", program]
        try:
            await self.install(environment)
            result = await environment.run(argv, folder, FIND_SECONDS, variables)
        except (SandboxDied, SandboxError) as error:
            return f"its files brought the sandbox down: {error}"
        return None if result.code == 0 else last_lines(result.output) or f"{program!r} was not found in time"


def _with_our_python(argv: Sequence[str], environment: Environment) -> Sequence[str]:
    """A task's image may have no Python, and none that has the agent's requirements."""
    return [*environment.python, *argv[1:]] if environment.workdir and argv[0] in ("python", "python3") else argv


@dataclass
class _Runs:
    agent: CommandAgent
    environment: Environment
    key: str
    scratch: str
    printed: str = ""
    _asked: int = 0

    async def call(self, arguments: Json, workplace: str | None = None) -> str:
        agent, folder = self.agent, self.agent.folder(self.environment)
        self._asked += 1
        answer_file = f"answer-{self._asked}"
        # A task's container serves one trial, and its tests may look into its home.
        own = {AGENT: folder} | ({} if self.environment.workdir else {"HOME": f"{self.scratch}/home"})
        if agent.is_meta:
            given = arguments[INSTRUCTIONS]
        else:
            given, own[ANSWER] = json.dumps(arguments) + "\n", f"{self.scratch}/{answer_file}"
        variables = agent.variables.of(self.environment, self.key, own)
        argv = agent.argv if workplace in (None, folder) else anchored(agent.argv, agent.tree)
        argv = _with_our_python(argv, self.environment)
        arguments = await self._with_image_files(arguments, argv)
        process = await self._run(filled(argv, arguments, variables), workplace or folder, variables, given)
        if process.code or process.overflowed:
            raise AgentFailure(how_it_ended(process))
        return "" if agent.is_meta else await self._answer(answer_file, process)

    async def _with_image_files(self, arguments: Json, argv: Sequence[str]) -> Json:
        """An image is too long for an argument, so its placeholder becomes the path of a file."""
        files: Tree = {}

        def path_of(image: Json) -> Json | str:
            if not isinstance(image, ImagePart):
                return image
            content = from_data_url(image["image_url"]["url"])
            files[name := f"image-{self._asked}-{len(files)}.{format_of(content)}"] = File(content)
            return f"{self.scratch}/images/{name}"

        named = (name for name in arguments if any(f"{{{name}}}" in each for each in argv))
        arguments = arguments | {name: with_images(arguments[name], path_of) for name in named}
        if files:
            await self.environment.put(f"{self.scratch}/images", files)
        return arguments

    async def _run(self, argv: Sequence[str], cwd: str, variables: dict[str, str], given: str) -> Process:
        async with AsyncExitStack() as stack:
            try:
                starting = self.environment.process(argv, cwd, variables | {"PWD": cwd}, merge_output=True)
                process = await stack.enter_async_context(starting)
            except ProgramMissing as error:  # it was there when the Job began, so agent code has removed it
                raise AgentFailure(f"it cannot be started: {error}") from None
            try:
                process.write(given.encode(errors="replace"))
                process.write(b"")
                await process.wait()
            finally:
                self.printed = (self.printed + process.log)[-KEPT_LOG_BYTES:]
        return process

    async def _answer(self, name: str, process: Process) -> str:
        try:
            files = await self.environment.get(self.scratch, [name], MOST_LINE_BYTES)
        except BadTree as error:
            raise AgentFailure(f"its answer file cannot be taken: {error}") from None
        answer = files[name].content if name in files else process.output
        if len(answer) > MOST_LINE_BYTES:
            raise AgentFailure(f"it exceeded the limit of {MOST_LINE_BYTES >> 20} MiB an answer")
        return answer.decode("utf-8-sig", errors="replace").strip()
