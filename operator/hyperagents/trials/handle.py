"""The Handle that a domain gets for one task, and the guard around the domain's own code."""

import json
import posixpath
import traceback
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, contextmanager, nullcontext
from functools import cached_property
from typing import Any, Literal

from hyperagents.agents.agent import Agent, RunningAgent
from hyperagents.agents.relay import Session
from hyperagents.agents.text_agent import TextAgent
from hyperagents.api.base import Json
from hyperagents.api.progress import Blocked, shorten
from hyperagents.api.verdict import TaskCost
from hyperagents.archive.tree import BadTree, File
from hyperagents.domain import AgentFailure, Completed, GraderFailure, Trajectory
from hyperagents.records.fault import Cause, Fault
from hyperagents.records.trial_faults import ConversationFailure, DomainFailure
from hyperagents.sandbox.host.client import ProgramMissing, SandboxDied, SandboxError
from hyperagents.sandbox.host.environment import Environment
from hyperagents.trials.conversation.conversation import Conversation
from hyperagents.trials.conversation.turns import converse_by_asking, converse_by_prompt
from hyperagents.trials.images import TaskImages

Judge = Callable[[str, str | list[Json]], Awaitable[str]]
"""Takes a model's role and a prompt."""


class JudgeRefused(AgentFailure):
    """The provider's words are kept apart, since they may quote the label and meta agents see an agent's failures."""

    def __init__(self, role: str, fault: Fault) -> None:
        super().__init__(f"the {role} model refused its answer: {fault.cause}")
        self.reason = fault.message


class TaskHandle:
    def __init__(
        self,
        name: str,
        domain: str,
        environment: Environment | None,
        judge: Judge,
        agent: tuple[Agent, Session] | None = None,
        usage: TaskCost | None = None,
        *,
        conversation: Conversation | None = None,
        trajectory: Callable[[], Trajectory] = Trajectory,
    ) -> None:
        """`trajectory` is called only if the domain asks for it."""
        self._maybe_conversation, self._trajectory = conversation, trajectory
        self._name, self._domain, self._maybe_environment = name, domain, environment
        self._judge, self._agent = judge, agent
        self._process: RunningAgent | None = None
        self._has_files = False
        self._stack = AsyncExitStack()
        self.last_answer: Any = None
        self.images: TaskImages | None = None
        self.usage = usage

    async def aclose(self) -> None:
        await self._stack.aclose()

    @property
    def folder(self) -> str:
        return self._environment.workdir or f"{self._environment.root}/tasks/{self._name}"

    @cached_property
    def trajectory(self) -> Trajectory:
        if self._maybe_conversation:
            raise RuntimeError("only Domain.grade can read the trajectory, since the conversation is not over before")
        return self._trajectory()

    async def call_tool(self, name: str, arguments: Json, by: Literal["agent", "user"] = "agent") -> Any:
        return (await self._conversation.call_tool(name, json.dumps(arguments), by)).result

    async def tell_user(self, text: str) -> None:
        await self._conversation.say(text)

    async def ask(self, inputs: Json) -> Any:
        if not self._agent:
            raise RuntimeError(
                "only Domain.attempt can ask the agent, and only with a grader can Domain.grade ask that"
            )
        inputs = await self.images.given(inputs) if self.images else inputs
        (agent, session), inputs = self._agent, {"domain": self._domain} | inputs
        if not self._maybe_conversation:
            return await self._ask_once(inputs)
        if isinstance(agent, TextAgent):
            return await converse_by_prompt(self._conversation, agent, session, inputs)
        return await converse_by_asking(self._conversation, self._ask_once, self._end_process, inputs)

    async def _end_process(self) -> None:
        await self._stack.aclose()
        self._process = None

    async def _ask_once(self, inputs: Json) -> Any:
        assert self._agent
        if not self._process:
            agent, session = self._agent
            self._process = await self._stack.enter_async_context(agent.running(self._environment, session))
        workplace = self.folder if self._has_files or self._environment.workdir else None
        self.last_answer = await self._process.call(inputs, workplace)
        return self.last_answer

    async def judge(self, prompt: str, model: str = "judge", images: Sequence[Json] = ()) -> str:
        if images and not self.images:
            raise RuntimeError("only Domain.attempt and Domain.grade can show images to a judge")
        content = await self.images.after(prompt, images) if images and self.images else prompt
        clock = self._agent and self._agent[1].clock
        with clock.paused() if clock else nullcontext():
            return await self._judge(model, content)

    async def put(self, files: Mapping[str, str | bytes]) -> None:
        tree = {path: File(data if isinstance(data, bytes) else data.encode()) for path, data in files.items()}
        await self._environment.put(self.folder, tree)
        self._has_files = True

    async def get(self, paths: Sequence[str]) -> dict[str, bytes]:
        folder, asked = self.folder, {path: path for path in paths}
        if self._environment.workdir:  # there a path may also be absolute
            folder, asked = "/", {self._absolute(path).lstrip("/"): path for path in paths}
        try:
            return {asked[path]: file.content for path, file in (await self._environment.get(folder, [*asked])).items()}
        except BadTree as error:
            raise AgentFailure(f"its files cannot be taken: {error}") from None

    async def run(self, argv: Sequence[str], seconds: float, env: Mapping[str, str] | None = None) -> Completed:
        await self.put({})
        return await self._environment.run(argv, self.folder, seconds, env)

    async def end_agent(self) -> None:
        await self._end_process()
        await self._container.kill_processes()

    async def pack(self, paths: Sequence[str], exclude: Sequence[str] = ()) -> bytes:
        try:
            return await self._container.pack([self._absolute(path) for path in paths], exclude)
        except SandboxError as error:
            raise AgentFailure(f"its files cannot be taken: {error}") from None

    async def unpack(self, packed: bytes, folder: str) -> None:
        await self._container.unpack(packed, self._absolute(folder))

    async def empty(self, folder: str) -> None:
        await self._container.empty(self._absolute(folder))

    def _absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.folder, path))

    @property
    def _conversation(self) -> Conversation:
        if not self._maybe_conversation:
            raise RuntimeError(
                "this needs a domain with `tools` or `user`, and grading can only read handle.trajectory"
            )
        return self._maybe_conversation

    @property
    def _container(self) -> Environment:
        if not self._environment.workdir:
            raise RuntimeError("this would reach other tasks in the shared sandbox; give the task `containers`")
        return self._environment

    @property
    def _environment(self) -> Environment:
        if not self._maybe_environment:
            raise RuntimeError("to use the sandbox in Domain.grade, set grades_in_sandbox = True")
        return self._maybe_environment


@contextmanager
def domain_code(answer: Callable[[], Any], *, has_answer: bool) -> Iterator[None]:
    """Turns what the domain's own code raises into a DomainFailure. `answer` gives what the agent last said."""
    try:
        yield
    except ProgramMissing as error:
        is_own = error.program not in str(answer())
        raise DomainFailure(str(error), has_answer=has_answer, missing=error.program if is_own else None) from None
    except JudgeRefused as error:
        fault = Fault.of(Cause.UNGRADABLE, str(error))
        raise DomainFailure(f"Its judge refuses: {error.reason}", has_answer=has_answer, if_the_answers=fault) from None
    except (Blocked, AgentFailure, ConversationFailure, SandboxDied, SandboxError):
        raise
    except GraderFailure as error:
        raise DomainFailure(shorten(str(error), 700), has_answer=has_answer) from None
    except Exception:
        raise DomainFailure(shorten(traceback.format_exc(limit=-2), 700), has_answer=has_answer) from None
