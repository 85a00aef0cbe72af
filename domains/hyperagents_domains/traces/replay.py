"""Tools that answer from one turn's recording. Nothing is called for real."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from hyperagents.api.base import Json
from hyperagents.domain import EndTurn, Tool, ToolCall, ToolError


def replayed(definitions: Sequence[Json], recorded: Sequence[ToolCall]) -> list[Tool]:
    """A call that was recorded several times gives its results in order, and then the last one again."""
    left = list(recorded)

    def call(name: str, arguments: Json) -> Any:
        same = [each for each in left if each.name == name and _plain(each.arguments) == _plain(arguments)]
        if not same or not has_result(same[0]):
            raise EndTurn
        if len(same) > 1:
            left.remove(same[0])
        if same[0].is_error:
            raise ToolError(str(same[0].result or "The call failed."))
        return same[0].result

    return [
        Tool(each["name"], each["description"], each["parameters"], partial(call, each["name"]), enforces_schema=False)
        for each in definitions
    ]


def has_result(call: ToolCall) -> bool:
    return call.result is not None or call.is_error


def _plain(value: Any) -> Any:
    """Without what does not change a call's meaning: spacing, and arguments that are null."""
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items() if each is not None}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, bool):
        return (value,)  # Python takes True for 1
    return " ".join(value.split()) if isinstance(value, str) else value
