"""Puts the tool calls of a Chat stream one after the other, each under an index of its own.

A server may send the pieces of several calls in turns, or give every call the index 0. Clients, and litellm's
translations, would then join two calls into one.
"""

import functools
import json
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from hyperagents.gateway.providers.pricing import load_litellm

Chunk = Any
"""litellm's `ModelResponseStream`."""


@dataclass
class _Call:
    index: int
    id: str | None
    arguments: str = ""
    held: list[Chunk] = field(default_factory=list)

    @property
    def is_whole(self) -> bool:
        try:
            return self.arguments.rstrip().endswith("}") and json.loads(self.arguments) is not None
        except (ValueError, RecursionError):
            return False


class _Order:
    """Forwards the pieces of one tool call at a time. Other pieces wait until that call's arguments are complete."""

    def __init__(self) -> None:
        self.ready: deque[Chunk] = deque()
        self._calls: list[_Call] = []
        self._by_given_index: dict[int, _Call] = {}
        self._open = 0
        self._held_text: list[Chunk] = []

    def take(self, chunk: Chunk) -> None:
        if len(chunk.choices) != 1 or chunk.choices[0].index:  # only Chat clients can ask for several choices
            self.ready.append(chunk)
            return
        choice = chunk.choices[0]
        if pieces := choice.delta.tool_calls:
            rest = chunk.model_copy(deep=True)
            rest.choices[0].delta.tool_calls = rest.choices[0].finish_reason = None
            if any(rest.choices[0].delta.model_dump(exclude={"role"}, warnings=False).values()):
                self._take_text(rest)
            for piece in pieces:
                self._take_piece(chunk, piece)
            if not choice.finish_reason:
                return
            chunk = _with_delta(chunk, finish_reason=choice.finish_reason)
        if choice.finish_reason:
            self.finish()
            self.ready.append(chunk)
        else:
            self._take_text(chunk)

    def finish(self) -> None:
        for held in (*(call.held for call in self._calls), self._held_text):
            self.ready.extend(held)
            held.clear()

    def _take_text(self, chunk: Chunk) -> None:
        is_in_a_call = self._calls and not self._calls[-1].is_whole
        (self._held_text if is_in_a_call or self._held_text else self.ready).append(chunk)

    def _take_piece(self, chunk: Chunk, piece: Any) -> None:
        call, function = self._by_given_index.get(piece.index), getattr(piece, "function", None)
        if not call or (piece.id and call.id and piece.id != call.id and function and function.name):
            call = self._by_given_index[piece.index] = _Call(len(self._calls), piece.id)
            self._calls.append(call)
        text = (function and function.arguments) or ""
        if call.index < self._open and not text.strip():
            return
        call.arguments += text
        call.held.append(_with_delta(chunk, tool_calls=[piece.model_copy(update={"index": call.index})]))
        while True:
            open_call = self._calls[self._open]
            self.ready.extend(open_call.held)
            open_call.held.clear()
            if open_call is self._calls[-1] or not open_call.is_whole:
                return
            self._open += 1


def _with_delta(chunk: Chunk, finish_reason: str | None = None, **fields: Any) -> Chunk:
    choice = chunk.choices[0]
    changes = {"delta": type(choice.delta)(role=choice.delta.role, **fields), "finish_reason": finish_reason}
    return chunk.model_copy(update={"choices": [choice.model_copy(update=changes)]})


@functools.cache
def _ordered_stream() -> type:
    class OrderedStream(load_litellm().CustomStreamWrapper):  # type: ignore[misc]
        order: _Order
        has_ended = False

        async def __anext__(self) -> Chunk:
            while not self.order.ready:
                if self.has_ended:
                    raise StopAsyncIteration
                try:
                    self.order.take(await super().__anext__())
                except StopAsyncIteration:
                    self.has_ended = True
                    self.order.finish()
            return self.order.ready.popleft()

    return OrderedStream


def in_order(response: Any) -> Any:
    """Takes what `litellm.acompletion` returns. A stream stays the same object, since translations read its state."""
    if type(response) is load_litellm().CustomStreamWrapper:
        response.__class__, response.order = _ordered_stream(), _Order()
    return response
