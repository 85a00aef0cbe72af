"""Reads the fields that several formats have: times, scores, and the input and output of a step."""

import math
from datetime import UTC, datetime
from typing import Any

from hyperagents.api.base import Json
from hyperagents.domain import BadInput, ToolCall
from hyperagents_domains.traces.formats.messages import (
    arguments_of,
    as_object,
    as_text,
    chat_messages,
    model_reply_in,
    parsed,
    reply_in,
    request_in,
    text_of,
)

YEAR_5000 = 1e11  # in seconds. A larger number counts milliseconds, microseconds or nanoseconds


def seconds(time: Any) -> float | None:
    """Since 1970. A time with no zone is in UTC."""
    if time is None or time == "":
        return None
    if isinstance(number := score(time), float):
        while number > YEAR_5000:
            number /= 1000
        return number
    try:
        moment = datetime.fromisoformat(str(time).strip().strip('"').removesuffix(" UTC"))
    except ValueError:
        raise BadInput(
            f"has the time {time!r:.60}; write times as 2026-01-31T09:30:00Z, or in seconds since 1970"
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def score(value: Any) -> float | bool | str | None:
    """A rating's value. CSV has numbers and truth values as text."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return value if isinstance(value, bool) else None
    try:
        return number if math.isfinite(number := float(value)) else None
    except (ValueError, OverflowError):
        text = str(value).strip()
        return {"true": True, "false": False, "": None}.get(text.lower(), text)


def name(value: Any) -> str | None:
    """An id, which a team's own log may have as a number."""
    return as_text(value) or None


def corrected_reply(value: Any) -> str | None:
    """A person's correction may be plain text, or have the shape of the output that it corrects."""
    reply = model_reply_in(value) if isinstance(value, str) else reply_in(value) or model_reply_in(value)
    return (text_of(reply[-1]) or as_text(value)) if reply else None


def step_request(value: Any, is_whole: bool) -> list[Json]:
    """With `is_whole`, for a model call or a trace's root, an object of the application's own is the user's message."""
    if (request := request_in(value)) or not is_whole:
        return request
    return [{"role": "user", "content": text}] if (text := _own_object(value)) else []


def step_reply(value: Any, is_whole: bool) -> list[Json]:
    if (reply := reply_in(value)) or not is_whole:
        return reply
    return [{"role": "assistant", "content": text}] if (text := _own_object(value)) else []


def tool_step(tool: str, arguments: Any, output: Any, error: Any) -> tuple[ToolCall, str | None]:
    """The call, and its id if the output is a tool's message."""
    result, call_id = parsed(output), None
    if isinstance(result, dict) and (messages := chat_messages(result)) and messages[0]["role"] == "tool":
        result, call_id = parsed(messages[0]["content"]), messages[0]["tool_call_id"] or None
    if (arguments := arguments_of(arguments)).keys() == {"input"}:
        arguments = as_object(arguments["input"]) or arguments
    if error and not result:
        result = as_text(error)
    return ToolCall(name=tool, arguments=arguments, result=result, is_error=bool(error)), call_id


def _own_object(value: Any) -> str:
    fields = as_object(value)
    is_empty_envelope = any(key in fields for key in ("model", "messages", "choices", "error"))
    has_text = any(isinstance(each, str) and each for each in fields.values())
    return as_text(fields) if has_text and not is_empty_envelope else ""
