"""Restores a model's reasoning in later requests. A reasoning model refuses a tool's result without it.

Translation between protocols loses some reasoning, and so do agents that were written for another model. So the gateway
saves it under the tool call's id, and puts it back. Both steps wrap `litellm.acompletion`, which litellm's translations
call. litellm's hook for replies cannot be used, because it is not given streams.
"""

import functools
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from hyperagents.api.base import Json
from hyperagents.gateway.providers.call_order import in_order
from hyperagents.gateway.providers.pricing import load_litellm
from hyperagents.gateway.wire.request import pick, without

Thoughts = Mapping[str, Json]
"""Saved reasoning, by the id of a turn's first tool call. Each has the turn's fields, and the call's under `call`."""
IN_A_TURN = ("thinking_blocks", "reasoning_details", "reasoning_content")
IN_A_CALL = ("extra_content",)


@dataclass
class ReasoningRestorer:
    earlier: Thoughts
    drops_thinking: bool
    response: Any = field(default=None, init=False)

    def restored(self, messages: list[Json]) -> list[Json]:
        uses = Counter(map(_first_call, messages))  # some servers number each turn's calls from 0
        restored = []
        for message in messages:
            id = _first_call(message)
            if id and uses[id] == 1 and (thought := self.earlier.get(id)):
                first, *others = message["tool_calls"]
                calls = [dict(first) | thought.get("call", {}), *others]
                message = dict(message) | without(thought, ["call"]) | {"tool_calls": calls}
            restored.append(without(message, ["thinking_blocks"]) if self.drops_thinking else message)
        return restored

    def thoughts(self) -> Thoughts:
        """The reasoning in the reply. Call this once the reply is complete."""
        found = {}
        for message in _messages_of(self.response) if self.response else ():
            if id := _first_call(message):
                in_call = _opaque(message["tool_calls"][0], IN_A_CALL)
                found[id] = _opaque(message, IN_A_TURN) | ({"call": in_call} if in_call else {})
        return {id: thought for id, thought in found.items() if thought}


def restored_bytes(earlier: Thoughts, messages: list[Json]) -> int:
    """How many bytes restoring the reasoning may add to a request, less the fields that it overwrites."""
    turns = {_first_call(message): message for message in messages}
    # A translation may split a turn, so any of the turn's calls may come first.
    ids = {str(call.get("id")) for message in messages for call in message.get("tool_calls") or ()} & earlier.keys()
    return sum(max(0, _size(earlier[id]) - _size(pick(turns.get(id, {}), earlier[id]))) for id in ids)


def _size(value: Json) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode())


def _messages_of(response: Any) -> list[Json]:
    if not hasattr(response, "chunks"):
        return [choice["message"] for choice in response.model_dump(warnings=False)["choices"]]
    message = load_litellm().stream_chunk_builder(response.chunks).model_dump(warnings=False)["choices"][0]["message"]
    # litellm joins a stream's pieces, except for `reasoning_details` and `extra_content`.
    deltas = [chunk.choices[0].delta.model_dump(warnings=False) for chunk in response.chunks if chunk.choices]
    details: list[Json] = []
    for piece in (piece for delta in deltas for piece in delta.get("reasoning_details") or ()):
        if details and piece.get("type") == details[-1].get("type") == "reasoning.text":
            details[-1] |= without(piece, ()) | {"text": (details[-1].get("text") or "") + (piece.get("text") or "")}
        else:
            details.append(piece)
    for call in (call for delta in deltas for call in delta.get("tool_calls") or () if not call.get("index")):
        message["tool_calls"][0] |= _opaque(call, IN_A_CALL)
    return [message | {"reasoning_details": details}]


def _first_call(message: Json) -> str:
    return str(message["tool_calls"][0].get("id") or "") if message.get("tool_calls") else ""


def _opaque(holder: Json, names: tuple[str, ...]) -> Json:
    found = pick(holder.get("provider_specific_fields") or {}, names) | pick(holder, names)
    return {name: value for name, value in found.items() if value}


_restorer: ContextVar[ReasoningRestorer | None] = ContextVar("restorer", default=None)


@functools.cache
def _install() -> None:
    litellm: Any = load_litellm()
    complete = litellm.acompletion

    @functools.wraps(complete)
    async def with_reasoning(*arguments: Any, **named: Any) -> Any:
        if not (restorer := _restorer.get()):
            return in_order(await complete(*arguments, **named))
        restorer.response = await complete(*arguments, **named | {"messages": restorer.restored(named["messages"])})
        return in_order(restorer.response)

    litellm.acompletion = with_reasoning


@contextmanager
def restoring(restorer: ReasoningRestorer | None) -> Iterator[None]:
    _install()
    token = _restorer.set(restorer)
    try:
        yield
    finally:
        _restorer.reset(token)
