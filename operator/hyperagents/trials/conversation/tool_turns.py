"""How a tool's result is put to the model that called it."""

from hyperagents.agents.chat import FunctionCall
from hyperagents.agents.placeholders import as_text
from hyperagents.api.base import Json
from hyperagents.domain import ToolCall


def result_text(call: ToolCall) -> str:
    return f"Error: {call.result}" if call.is_error else as_text(call.result)


def tool_message(asked: FunctionCall, made: ToolCall) -> Json:
    return {"role": "tool", "tool_call_id": asked.id, "content": result_text(made)}
