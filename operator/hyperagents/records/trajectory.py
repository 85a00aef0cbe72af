"""What was said and done in a trial. Grading reads only this record, so a fixed grader can grade it again."""

from typing import Any, Literal

from hyperagents.api.base import ApiModel, Json


class ToolCall(ApiModel):
    name: str
    arguments: Json = {}
    result: Any = None
    """What the tool returned, as JSON. With `is_error`, the message that the caller got."""
    is_error: bool = False
    by: Literal["agent", "user"] = "agent"


class Trajectory(ApiModel):
    messages: list[Json] = []
    """In the form of OpenAI's Chat Completions, with tool calls and their results."""
    tool_calls: list[ToolCall] = []
    """In the order in which they were made."""
    tools: list[Json] = []
    """For a conversation, the `name`, `description` and `parameters` of each tool that the agent had."""
    state: Any = None
    """The tools' snapshot once they were closed."""
    ended_by: Literal["agent", "user", "limit", "tool"] | None = None
    """For a conversation: who ended it, or `limit` if it ran out of turns. With `tool`, the last call has no result."""
    cut: str | None = None
    """Where the record was cut at a size limit. None if it is whole."""
