"""One run of a contender on a task with tools or a user. It starts clean, and is closed before grading."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext
from dataclasses import replace
from typing import Literal, TypeVar

from hyperagents.agents.relay import Session
from hyperagents.api.progress import Blocked
from hyperagents.domain import AgentFailure, Domain, Task, Tool, ToolCall, Trajectory
from hyperagents.gateway.client import GatewayClient
from hyperagents.gateway.protocol import AccountRequest, Statement
from hyperagents.records.fault import Cause, Fault
from hyperagents.records.trial_faults import ConversationFailure, Ending
from hyperagents.trials.conversation.record import Record
from hyperagents.trials.conversation.schemas import as_function
from hyperagents.trials.conversation.tools import Side, TrialTools
from hyperagents.trials.conversation.user import SimulatedUser

T = TypeVar("T")
MOST_TOOL_CALLS = 500
MOST_WRITTEN_CHARACTERS = 1_000_000
"""Of the agent's messages and its tools' arguments together. The record keeps them all."""
OVER = "The conversation is over. Give your final answer."


class Conversation:
    def __init__(
        self,
        domain: Domain,
        task: Task,
        session: Session | None = None,
        users_account: tuple[GatewayClient, AccountRequest] | None = None,
    ) -> None:
        """Without the agent's session and the user's account, it is for the domain's own answer, and no user speaks."""
        self._tools, self._session, self._users_account = TrialTools(domain, task), session, users_account
        self._user: SimulatedUser | None = None
        self._one_at_a_time, self._steps = asyncio.Lock(), set[asyncio.Task[object]]()
        self._calls_made = self._written = 0
        self._is_closed = False
        self._failure: Blocked | ConversationFailure | None = None
        self._ended_by: Literal["user", "limit", "tool"] | None = None
        self.turn_ended = asyncio.Event()
        """Set once a tool has ended the agent's turn."""
        self.record = Record()
        self._fault: Fault | None = None
        """Set once the agent has exceeded a limit of the conversation."""
        self.seconds = 0.0
        """The time in tools and the user, which is not the agent's."""
        self.was_left = False
        """Whether the agent stopped waiting for a reply, as when its MCP client times out."""
        self.users_statement = Statement()
        self.trajectory: Trajectory | None = None
        """This and the user's statement are known once it is closed."""

    @property
    def tools(self) -> Sequence[Tool]:
        return self._tools.of["agent"]

    @property
    def has_user(self) -> bool:
        return self._user is not None

    @property
    def is_over(self) -> bool:
        return self._is_closed or self._ended_by is not None

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        """A failure of the tools or the user is raised in place of whatever it then did to the agent."""
        try:
            await self._open()
            yield
        except Exception:  # but not a cancellation, since a worker that is stopped must not wait for tools
            await self._close()
            raise
        else:
            await self._close()
        finally:
            for step in self._steps:
                step.cancel()

    async def begin(self) -> None:
        """The user sends the first message."""
        assert self._tools.user
        if greeting := self._tools.user.greeting:
            self.record.add_message("assistant", greeting)
        await self._step(lambda: self._hear_user(greeting))

    async def call_tool(self, name: str, arguments: str, by: Side = "agent", remark: str = "") -> ToolCall:
        async def call() -> ToolCall:
            if self.is_over:
                return ToolCall(name=name[:100], result=OVER, is_error=True, by=by)
            return await self._call_tool(name, arguments, by, remark)

        if not self.turn_ended.is_set():
            self._count(len(name) + len(arguments) + len(remark), calls=1)
        return await self._step(call)

    async def say(self, text: str, *, by_tool: bool = False) -> str | None:
        """The agent's message. Gives the user's reply, or None if there is no user or the conversation is over."""

        async def say() -> str | None:
            if self.is_over:
                return None
            self.record.add_message("assistant", text)
            if not (self._user and self._tools.user):
                return None
            if self._user.turns >= self._tools.user.turns:
                self._ended_by = "limit"
                return None
            return await self._hear_user(text)

        self._count(len(text), calls=by_tool)
        return await self._step(say)

    def stop_agent(self) -> None:
        if self._session and self._session.clock:
            self._session.clock.expire()

    def in_view_of(self, ending: Ending) -> Ending:
        """Adds what only the conversation knows of how the agent ended."""
        if self._fault:
            return replace(ending, failure=self._fault)
        return replace(ending, gave_up=ending.gave_up or (self.was_left and self.users_statement.waited))

    async def _call_tool(self, name: str, arguments: str, by: Side, remark: str = "") -> ToolCall:
        call = await self._tools.call(name, arguments, by)
        if not self._tools.has_ended_turn:
            self.record.add_call(call, remark)
            return call
        self.record.add_unanswered_call(call, remark)
        self._ended_by = "tool"
        self.turn_ended.set()
        return call.but(result=OVER, is_error=True)

    async def _hear_user(self, heard: str | None) -> str:
        assert self._user
        self.record.add_message("user", text := await self._user.reply_to(heard))
        if self._user.is_ending(text):
            self._ended_by = "user"
        return text

    def _count(self, characters: int, calls: int) -> None:
        self._calls_made, self._written = self._calls_made + calls, self._written + characters
        if self._calls_made > MOST_TOOL_CALLS:
            limit = f"{MOST_TOOL_CALLS} tool calls"
        elif self._written > MOST_WRITTEN_CHARACTERS:
            limit = f"{MOST_WRITTEN_CHARACTERS:,} characters of messages and arguments"
        else:
            return
        self._fault, self._ended_by = Fault.of(Cause.OVER_LIMIT, f"it exceeded the limit of {limit}"), "limit"
        raise AgentFailure(self._fault.message)

    async def _step(self, work: Callable[[], Awaitable[T]]) -> T:
        """Steps run one at a time. One that has begun is finished and recorded, even if the agent stops waiting."""

        async def run() -> T:
            async with self._one_at_a_time:
                if self._failure:
                    raise self._failure
                try:
                    with self._not_the_agents_time():
                        return await work()
                except (Blocked, ConversationFailure) as error:
                    self._failure = error
                    self.stop_agent()
                    raise

        self._steps.add(step := asyncio.create_task(run()))
        step.add_done_callback(self._steps.discard)
        return await asyncio.shield(step)

    @contextmanager
    def _not_the_agents_time(self) -> Iterator[None]:
        clock, began = self._session and self._session.clock, time.monotonic()
        try:
            with clock.paused() if clock else nullcontext():
                yield
        finally:
            self.seconds += time.monotonic() - began

    async def _open(self) -> None:
        await self._step(self._tools.open)
        if self._tools.user and self._users_account:
            self._user = SimulatedUser(
                self._tools.user,
                self._tools.of["user"],
                lambda name, arguments: self._call_tool(name, arguments, "user"),
                *self._users_account,
            )

    async def _close(self) -> None:
        async def snapshot() -> None:
            trajectory = self.record.trajectory(await self._tools.snapshot(), self._ended_by or "agent")
            self.trajectory = trajectory.but(tools=[as_function(tool)["function"] for tool in self.tools])

        self._is_closed = True
        self.was_left |= self._one_at_a_time.locked()
        try:
            await self._step(snapshot)
        except (Blocked, ConversationFailure):
            await self._tools.close_after_failure()
            raise
        else:
            await self._step(self._tools.close)
        finally:
            if self._user:
                self.users_statement = await self._user.close()


async def trajectory_of_doing_nothing(domain: Domain, task: Task) -> Trajectory:
    """The state of the task's fresh tools, and no message. Raises DomainFailure."""
    conversation = Conversation(domain, task)
    async with conversation.held():
        pass
    assert conversation.trajectory
    return conversation.trajectory
