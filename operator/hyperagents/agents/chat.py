"""A model call that the worker makes for an agent or an editor, on that session's account."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from hyperagents.agents.relay import Session, chat_request
from hyperagents.api.base import Json
from hyperagents.api.progress import shorten
from hyperagents.domain import AgentFailure


class ContextFull(AgentFailure):
    """The request is too long for the model."""


@dataclass(frozen=True)
class Reply:
    text: str
    """Without reasoning."""
    is_cut_off: bool


async def chat(session: Session, messages: Sequence[Json]) -> Reply:
    """Raises AgentFailure if there is no reply. The session's calls then show whose fault that is."""
    assert session.relay
    reply = await session.relay.on_call(chat_request(session.key, messages), None)
    if not reply:
        raise AgentFailure("its model call got no reply")
    if reply.status != 200:
        failure = ContextFull if b"context_length_exceeded" in reply.body else AgentFailure
        raise failure(shorten(f"its model call failed with {reply.status}: {reply.body.decode(errors='replace')}"))
    choice = json.loads(reply.body)["choices"][0]
    content = choice["message"].get("content") or ""
    if isinstance(content, list):
        content = "".join(part.get("text") or "" for part in content)
    return Reply(without_reasoning(content), choice.get("finish_reason") == "length")


def without_reasoning(reply: str) -> str:
    """Some servers put a model's reasoning before its answer. It may be cut off, or lack the tag that opens it."""
    text = reply.strip()
    for tag in ("think", "thinking"):
        if text.startswith(f"<{tag}>"):
            return text.partition(f"</{tag}>")[2].strip()
    before, closing_tag, after = text.partition("</think>")
    is_at_line_break = before.endswith("\n") or after.startswith("\n")
    return after.strip() if closing_tag and is_at_line_break and "<think>" not in before else text
