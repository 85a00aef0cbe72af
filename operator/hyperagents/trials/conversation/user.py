"""The simulated user. Its model sees the agent's messages as the other side's, and calls on an account of its own."""

from collections.abc import Awaitable, Callable, Sequence

from hyperagents.agents.chat import Reply, reply_of
from hyperagents.agents.relay import chat_request
from hyperagents.api.base import Json
from hyperagents.api.progress import Blocked, Reason, shorten
from hyperagents.domain import AgentFailure, Tool, ToolCall, User
from hyperagents.domain.conversation import USER_BEGINS, USER_INSTRUCTION
from hyperagents.gateway.client import GatewayClient
from hyperagents.gateway.protocol import AccountRequest, Statement
from hyperagents.records.trial_faults import ConversationFailure
from hyperagents.trials.conversation.schemas import as_function
from hyperagents.trials.conversation.tool_turns import tool_message

TRIES = 3
MOST_TOOL_CALLS_IN_A_TURN = 50
# The user reads this much of a message, so that a wordy agent cannot fill the user's context.
MOST_READ_CHARACTERS = 10_000
AFTER_NO_MESSAGE = "\n\nYour last reply could not be used. Write your next message now, and keep it short."


class SimulatedUser:
    def __init__(
        self,
        user: User,
        tools: Sequence[Tool],
        call_tool: Callable[[str, str], Awaitable[ToolCall]],
        gateway: GatewayClient,
        terms: AccountRequest,
    ) -> None:
        self._user, self._call_tool, self._gateway = user, call_tool, gateway
        self._functions, self._terms, self._key = list(map(as_function, tools)), terms.but(tools_are_needed=True), ""
        instruction = user.instruction or USER_INSTRUCTION.format(ending=user.endings[0])
        self._instruction = f"{instruction}\n\n<scenario>\n{user.scenario}\n</scenario>"
        self._messages: list[Json] = []
        self.turns = 0

    async def reply_to(self, heard: str | None) -> str:
        """`heard` is None if the user speaks first. Raises Blocked or ConversationFailure."""
        self._messages.append({"role": "user", "content": shorten(heard or USER_BEGINS, MOST_READ_CHARACTERS)})
        made = 0
        while (reply := await self._usable_reply()).tool_calls:
            if (made := made + len(reply.tool_calls)) > MOST_TOOL_CALLS_IN_A_TURN:
                raise self._failure(f"made over {MOST_TOOL_CALLS_IN_A_TURN} tool calls without a word to the agent")
            self._messages.append(reply.message)
            for each in reply.tool_calls:
                self._messages.append(tool_message(each, await self._call_tool(each.name, each.arguments)))
        text = self._said(reply)
        self._messages.append(reply.message | {"content": text})
        self.turns += 1
        return text

    def is_ending(self, text: str) -> bool:
        return any(ending in text for ending in self._user.endings)

    async def close(self) -> Statement:
        return await self._gateway.close_account(self._terms, self._key) if self._key else Statement()

    def _said(self, reply: Reply) -> str:
        """The first message cannot end the conversation, since the agent would fail without having had a turn."""
        text = reply.text
        for ending in () if self.turns else self._user.endings:
            text = text.replace(ending, "").strip()
        return text

    async def _usable_reply(self) -> Reply:
        self._key = self._key or await self._gateway.open_account(self._terms)
        flaw = ""
        for _ in range(TRIES):
            system = {"role": "system", "content": self._instruction + (AFTER_NO_MESSAGE if flaw else "")}
            request = chat_request(self._key, [system, *self._messages], self._functions)
            if not (answer := await self._gateway.call(self._terms, self._key, request)):
                raise Blocked(Reason.INTERRUPTED, "a reply of the simulated user was lost")
            try:
                reply = reply_of(answer, len(self._messages))
            except AgentFailure as error:  # the gateway has already tried again
                raise self._failure(f"gives no reply ({shorten(str(error), 400)})") from None
            if reply.is_cut_off:
                flaw = f"was cut off {TRIES} times in a row, and may need a higher maxOutputTokens"
            elif reply.is_declined:
                flaw = f"declined to answer {TRIES} times in a row"
            elif reply.tool_calls or self._said(reply):
                return reply
            else:
                flaw = f"said nothing {TRIES} times in a row"
        raise self._failure(flaw)

    def _failure(self, what: str) -> ConversationFailure:
        fix = "Check that model and the task's scenario; spec.models.user chooses another model in a new run"
        return ConversationFailure(f"Its simulated user, played by spec.models.{self._terms.role}, {what}. {fix}")
