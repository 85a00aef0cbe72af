"""A trajectory as the steps that a person or an editor reads."""

import json
from collections.abc import Iterator
from itertools import groupby
from typing import Any, Literal, NamedTuple

from hyperagents.api.base import Json
from hyperagents.records.trajectory import ToolCall, Trajectory

Kind = Literal["system", "user", "agent", "call", "result", "error", "user's call"]
ENDINGS = {
    "user": "The user ended it.",
    "agent": "The agent ended it.",
    "limit": "It was stopped at its limit of turns or calls.",
    "tool": "Its last tool call got no result, and ended it.",
}


class Turn(NamedTuple):
    kind: Kind
    text: str


def turns_of(trajectory: Trajectory) -> Iterator[Turn]:
    """The user's own tool calls are in no message. They are put before the user's next one."""
    errors = {as_text(call.result) for call in trajectory.tool_calls if call.is_error}
    users_calls, made = _users_calls(trajectory.tool_calls), 0
    for message in trajectory.messages:
        role, text = message["role"], as_text(message.get("content") or "")
        if role == "tool":
            yield Turn("error" if text in errors else "result", text)
        elif role == "user":
            yield from users_calls.pop(made, ())
            yield Turn("user", text)
        elif text:
            yield Turn("agent" if role == "assistant" else "system", text)
        for call in message.get("tool_calls") or ():
            made += 1
            yield Turn("call", _as_call(call["function"]))
    yield from (turn for turns in users_calls.values() for turn in turns)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _users_calls(calls: list[ToolCall]) -> dict[int, list[Turn]]:
    """By the number of calls that the agent had made before them."""
    found, made = {}, 0
    for by, group in groupby(calls, key=lambda call: call.by):
        if by == "agent":
            made += len(list(group))
        else:
            found[made] = [
                Turn("user's call", f"{_as_call(dict(call))} gives {as_text(call.result)}") for call in group
            ]
    return found


def _as_call(function: Json) -> str:
    """As in Python, which needs no escapes when it is quoted in JSON."""
    arguments = function.get("arguments") or {}
    try:
        given = json.loads(arguments) if isinstance(arguments, str) else arguments
        arguments = ", ".join(f"{name}={value!r}" for name, value in given.items())
    except (ValueError, AttributeError, RecursionError):
        arguments = as_text(arguments)
    return f"{function.get('name')}({arguments})"
