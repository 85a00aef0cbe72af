"""A model call that the worker makes for an agent or an editor, on that session's account."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from hyperagents.agents.placeholders import as_text
from hyperagents.agents.relay import Session, chat_request
from hyperagents.api.base import Json
from hyperagents.api.progress import shorten
from hyperagents.domain import AgentFailure
from hyperagents.sandbox.http import HttpReply


class ContextFull(AgentFailure):
    """The request is too long for the model."""


@dataclass(frozen=True)
class FunctionCall:
    id: str
    name: str
    arguments: str
    """As the model wrote them, which may not be JSON."""


@dataclass(frozen=True)
class Reply:
    text: str
    """Without reasoning."""
    is_cut_off: bool
    is_declined: bool = False
    tool_calls: Sequence[FunctionCall] = ()
    message: Json = field(default_factory=dict)
    """The turn to send back in later requests. It has the fields in which the provider keeps the model's reasoning."""


async def chat(session: Session, messages: Sequence[Json], tools: Sequence[Json] = ()) -> Reply:
    """Raises AgentFailure if there is no reply. The session's calls then show whose fault that is."""
    assert session.relay
    reply = await session.relay.on_call(chat_request(session.key, messages, tools), None)
    if not reply:
        raise AgentFailure("its model call got no reply")
    return reply_of(reply, len(messages))


def reply_of(reply: HttpReply, turn: int) -> Reply:
    """Raises AgentFailure for an error. `turn` numbers the tool calls to which the server gave no id."""
    if reply.status != 200:
        failure = ContextFull if b"context_length_exceeded" in reply.body else AgentFailure
        raise failure(shorten(f"its model call failed with {reply.status}: {reply.body.decode(errors='replace')}"))
    choice = json.loads(reply.body)["choices"][0]
    message = {name: value for name, value in choice["message"].items() if value is not None}
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(part.get("text") or "" for part in content)
    text, calls = without_reasoning(content), []
    for number, call in enumerate(message.get("tool_calls") or ()):
        function = call["function"] = call.get("function") or {}
        call["id"], arguments = call.get("id") or f"call_{turn}_{number}", as_text(function.get("arguments") or "")
        calls.append(FunctionCall(call["id"], str(function.get("name") or ""), arguments))
        function["arguments"] = arguments if _is_object(arguments) else "{}"  # providers refuse a history with others
    finish = choice.get("finish_reason")
    is_declined = bool(message.get("refusal")) or finish == "content_filter"
    return Reply(text, finish == "length", is_declined, calls, message | {"role": "assistant", "content": text or None})


def _is_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False


def without_reasoning(reply: str) -> str:
    """Some servers put a model's reasoning before its answer. It may be cut off, or lack the tag that opens it."""
    text = reply.strip()
    for tag in ("think", "thinking"):
        if text.startswith(f"<{tag}>"):
            return text.partition(f"</{tag}>")[2].strip()
    before, closing_tag, after = text.partition("</think>")
    is_at_line_break = before.endswith("\n") or after.startswith("\n")
    return after.strip() if closing_tag and is_at_line_break and "<think>" not in before else text
