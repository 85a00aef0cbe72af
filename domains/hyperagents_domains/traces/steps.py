"""Puts each of the agent's tool calls together with its result, wherever the export has that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from hyperagents.api.base import Json
from hyperagents.domain import ToolCall, Trajectory
from hyperagents_domains.traces.entries import Span
from hyperagents_domains.traces.exchanges import Exchange, split_at_question
from hyperagents_domains.traces.formats.messages import arguments_of, as_text, parsed


@dataclass
class _Call:
    id: str
    function: Json
    result: str | None = None
    is_error: bool = False

    @property
    def signature(self) -> tuple[str, Json]:
        return self.function["name"], arguments_of(self.function["arguments"])


@dataclass
class _Step:
    message: Json
    calls: list[_Call]

    def take(self, result: Json) -> None:
        waiting = [call for call in self.calls if call.result is None]
        same = [call for call in waiting if call.id == result["tool_call_id"]]
        if found := same or [call for call in waiting if not (call.id and result["tool_call_id"])]:
            found[0].result = result["content"]


def history_of(messages: Sequence[Json], turn: int) -> list[Json]:
    """Messages that a provider accepts: no system prompt, and no call without its result or result without its call."""
    steps = _steps([message for message in messages if message["role"] != "system"])
    for step in steps:
        step.calls = [call for call in step.calls if call.result is not None]
    return list(_messages(steps, f"earlier_{turn}"))


def trajectory_of(exchange: Exchange, later: Sequence[Json], tool_spans: list[Span], turn: int) -> Trajectory:
    """`later` is the next turn's request. The tool spans that it uses are removed from `tool_spans`."""
    steps = _steps(split_at_question(exchange.calls[0].request)[1])
    for asked, following in zip(exchange.calls, [*exchange.calls[1:], None], strict=True):
        reply, resent = split_at_question(asked.reply)[1], split_at_question(asked.request)[1]
        own = _steps(reply[len(resent) :] if len(reply) > len(resent) and reply[: len(resent)] == resent else reply)
        if following:
            _take_results(own, split_at_question(following.request)[1], is_same_turn=True)
        else:
            _take_results(own, later, is_same_turn=False)
        steps += own
    calls = [call for step in steps for call in step.calls]
    for call in calls:
        if (span := _span_of(call, tool_spans)) and span.tool_call:
            tool_spans.remove(span)
            call.is_error = span.tool_call.is_error or span.failed
            if call.result is None and span.tool_call.result is not None:
                call.result = as_text(span.tool_call.result)
    tools: dict[str, Json] = {}
    for tool in (tool for call in exchange.calls for tool in call.tools):
        if tool["name"] not in tools or tool["parameters"].get("properties"):  # some spans leave the parameters out
            tools[tool["name"]] = tool
    made = [
        ToolCall(
            name=call.signature[0], arguments=call.signature[1], result=parsed(call.result), is_error=call.is_error
        )
        for call in calls
    ]
    return Trajectory(messages=list(_messages(steps, f"call_{turn}")), tool_calls=made, tools=list(tools.values()))


def _steps(messages: Sequence[Json]) -> list[_Step]:
    steps: list[_Step] = []
    for message in messages:
        calls = [_Call(call["id"], call["function"]) for call in message.get("tool_calls", ())]
        if message["role"] != "tool":
            steps.append(_Step(message, calls))
        elif steps:
            steps[-1].take(message)
    return steps


def _take_results(steps: Sequence[_Step], request: Sequence[Json], is_same_turn: bool) -> None:
    if not (waiting := [call for step in steps for call in step.calls if call.result is None]):
        return
    resent = [call for step in _steps(request) for call in step.calls][-len(waiting) :]
    for call in waiting:
        same = [each for each in resent if each.id and (each.id, each.signature[0]) == (call.id, call.signature[0])]
        same = same or [each for each in resent if is_same_turn and each.signature == call.signature]
        if same:
            call.result = same[0].result
            resent.remove(same[0])
    if is_same_turn and not any("tool_calls" in message for message in request):  # the provider keeps the history
        for message in request:
            if message["role"] == "tool":
                steps[-1].take(message)


def _span_of(call: _Call, spans: Sequence[Span]) -> Span | None:
    if call.id and (same := next((span for span in spans if span.tool_call_id == call.id), None)):
        return same
    name, arguments = call.signature
    named = [(span, span.tool_call) for span in spans if span.tool_call and span.tool_call.name == name]
    if same := next((span for span, made in named if made.arguments == arguments), None):
        return same
    return next((span for span, _ in named if not (call.id and span.tool_call_id)), None)


def _messages(steps: Sequence[_Step], id_prefix: str) -> Iterator[Json]:
    """A call with no id gets one that no other in the conversation has, as providers require."""
    numbers = count(1)
    for step in steps:
        message = {"role": step.message["role"], "content": step.message.get("content")}
        ids = [call.id or f"{id_prefix}_{next(numbers)}" for call in step.calls]
        calls = list(zip(ids, step.calls, strict=True))
        if calls:
            message["tool_calls"] = [{"id": id_, "type": "function", "function": call.function} for id_, call in calls]
        if calls or message["content"]:
            yield message
        for id_, call in calls:
            if call.result is not None:
                yield {"role": "tool", "tool_call_id": id_, "content": call.result}
