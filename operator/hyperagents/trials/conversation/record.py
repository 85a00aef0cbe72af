"""Writes a conversation's trajectory. Only tools' results are ever cut: every message and every call is kept."""

from typing import Any, Literal

from hyperagents.agents.placeholders import as_text
from hyperagents.api.base import Json
from hyperagents.api.progress import shorten
from hyperagents.domain import ToolCall, Trajectory

MOST_RESULT_CHARACTERS, MOST_CHARACTERS_OF_RESULTS = 100_000, 1_000_000
# What is kept of each further result, once the results together have reached their limit.
SHORT_RESULT_CHARACTERS = 500


class Record:
    def __init__(self) -> None:
        self.messages: list[Json] = []
        """What the agent said, heard and did. It does not see what the user does with the user's own tools."""
        self._calls: list[ToolCall] = []
        self._cut: list[int] = []
        self._room = MOST_CHARACTERS_OF_RESULTS

    def add_message(self, role: Literal["user", "assistant"], text: str) -> None:
        self.messages.append({"role": role, "content": text.encode(errors="replace").decode()})

    def add_call(self, call: ToolCall, remark: str = "") -> None:
        """`remark` is what the agent's model wrote along with the call."""
        result, most = as_text(call.result), max(SHORT_RESULT_CHARACTERS, min(MOST_RESULT_CHARACTERS, self._room))
        if len(result) > most:
            call = call.but(result=(result := shorten(result, most)))
            self._cut.append(len(self._calls))
        self._room -= len(result)
        id, function = f"call_{len(self._calls)}", {"name": call.name, "arguments": as_text(call.arguments)}
        self._calls.append(call)
        if call.by == "agent":
            made = {"id": id, "type": "function", "function": function}
            self.messages += [
                {"role": "assistant", "content": shorten(remark, MOST_RESULT_CHARACTERS) or None, "tool_calls": [made]},
                {"role": "tool", "tool_call_id": id, "content": result},
            ]

    def add_unanswered_call(self, call: ToolCall, remark: str = "") -> None:
        self.add_call(call, remark)
        if call.by == "agent":
            self.messages.pop()

    def trajectory(self, state: Any, ended_by: Literal["agent", "user", "limit", "tool"]) -> Trajectory:
        cut = ", ".join(f"tool_calls[{number}]" for number in self._cut)
        cut = f"the middle of the result is left out in {cut}" if cut else ""
        return Trajectory(
            messages=self.messages, tool_calls=self._calls, state=state, ended_by=ended_by, cut=cut or None
        )
