"""OpenTelemetry's conventions for generative AI, in each place where a version of them puts the messages.

It also reads the attributes that OpenLLMetry and Google's Agent Development Kit use in their stead.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

from hyperagents.api.base import Json
from hyperagents.domain import ToolCall
from hyperagents_domains.traces.entries import Rating, Span
from hyperagents_domains.traces.formats.messages import (
    arguments_of,
    as_object,
    as_text,
    chat_messages,
    first,
    parsed,
    reply_in,
    request_in,
    text_of,
    tool_definitions,
)
from hyperagents_domains.traces.formats.otlp import Event, OtelSpan, listed

DETAILS, CHOICE, EVALUATION = "gen_ai.client.inference.operation.details", "gen_ai.choice", "gen_ai.evaluation.result"
ROLE_OF_EVENT = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
MODEL_OPERATIONS = ("chat", "text_completion", "generate_content", "completion")
SESSION_KEYS = ("gen_ai.conversation.id", "session.id", "traceloop.association.properties.session_id")
ADK = "gcp.vertex.agent"


def read_span(otel: OtelSpan) -> Span:
    attributes = dict(otel.attributes)
    for event in otel.events:
        if event.name in (DETAILS, "gen_ai.content.prompt", "gen_ai.content.completion"):
            attributes = event.attributes | attributes
    span = _described(otel.trace, otel.id, attributes)
    span = replace(span, parent=otel.parent, started=otel.started, failed=otel.failed)
    if span.kind == "tool":
        return replace(span, tool_call=_tool_call(attributes, otel), request=(), reply=())
    request, reply = _messages_of(otel.events)
    if any(message["role"] != "system" for message in span.request):
        request = []
    return replace(span, request=_with_system(span.request, request), reply=span.reply or reply)


def read_logs(logs: Iterable[Event]) -> Iterator[Span | Rating]:
    """The messages in log records become parts of the spans that they name."""
    calls: dict[tuple[str, str], list[Event]] = {}
    for log in logs:
        if log.name == EVALUATION:
            yield from ratings_in([log], log.span or log.trace)
        elif log.name == DETAILS:
            own = log.span or f"log-{log.time}"
            span = _described(log.trace or own, own, as_object(log.body) | log.attributes)
            yield span if log.span else replace(span, started=log.time)
        elif log.name == CHOICE or log.name in ROLE_OF_EVENT:
            calls.setdefault((log.trace, log.span), []).append(log)
    for (trace, own), events in calls.items():
        if own:
            request, reply = _messages_of(events)
            yield Span(own, trace, "other", request=request, reply=reply)
        elif [event.name == CHOICE for event in events] == [False] * (len(events) - 1) + [True] and trace:
            # Records that name no span can be told apart only if they are of one call.
            request, reply = _messages_of(events)
            yield Span(f"log-{events[0].time}", trace, "model", started=events[0].time, request=request, reply=reply)


def ratings_in(events: Iterable[Event], about: str) -> Iterator[Rating]:
    for fields in (event.attributes for event in events if event.name == EVALUATION):
        value = first(fields, "gen_ai.evaluation.score.value", "gen_ai.evaluation.score.label")
        comment = as_text(fields.get("gen_ai.evaluation.explanation"))
        if value is not None or comment:
            # A rating often arrives in a later request, whose span is not the one that it rates.
            target = as_text(fields.get("gen_ai.response.id")) or about or as_text(first(fields, *SESSION_KEYS))
            yield Rating(target, as_text(fields.get("gen_ai.evaluation.name")) or "evaluation", value, comment)


def _described(trace: str, own: str, attributes: Json) -> Span:
    def text(*keys: str) -> str | None:
        return as_text(first(attributes, *keys)) or None

    operation = text("gen_ai.operation.name", "llm.request.type")
    has_messages = operation not in ("embeddings", "embedding", "rerank", "create_agent")
    request, reply = (_request(attributes), _reply(attributes)) if has_messages else ([], [])
    kind: Literal["model", "tool", "other"] = "other"
    if operation == "execute_tool" or attributes.get("traceloop.span.kind") == "tool":
        kind = "tool"
    elif operation in MODEL_OPERATIONS or (not operation and "gen_ai.request.model" in attributes):
        kind = "model"
    return Span(
        own,
        trace,
        kind,
        conversation=text(*SESSION_KEYS, f"{ADK}.session_id"),
        request=request,
        reply=reply,
        tools=_tools(attributes),
        tool_call_id=text("gen_ai.tool.call.id"),
        model=text("gen_ai.request.model", "gen_ai.response.model"),
        response_id=text("gen_ai.response.id"),
        follows=text("gen_ai.request.previous_response.id"),
        user=text("user.id", "enduser.id", "traceloop.association.properties.user_id"),
    )


def _request(attributes: Json) -> list[Json]:
    system = chat_messages(attributes.get("gen_ai.system_instructions"), "system")
    messages = (
        chat_messages(attributes.get("gen_ai.input.messages"))
        or chat_messages([_flattened(each, "user") for each in listed(attributes, "gen_ai.prompt")])
        or request_in(first(attributes, "gen_ai.prompt", f"{ADK}.llm_request"))
    )
    return _with_system([{"role": "system", "content": text_of(each)} for each in system], messages)


def _reply(attributes: Json) -> list[Json]:
    # Several output messages are the items of one reply, unless the request asked for several choices.
    if outputs := parsed(attributes.get("gen_ai.output.messages")):
        are_choices = isinstance(outputs, list) and attributes.get("gen_ai.request.choice.count", 1) != 1
        return chat_messages(outputs[:1] if are_choices else outputs, "assistant")
    if completions := listed(attributes, "gen_ai.completion"):
        return chat_messages(_flattened(completions[0], "assistant"))
    if response := as_object(attributes.get(f"{ADK}.llm_response")):
        return chat_messages(response.get("content"), "assistant")
    return reply_in(attributes.get("gen_ai.completion"))


def _tools(attributes: Json) -> list[Json]:
    config = as_object(as_object(attributes.get(f"{ADK}.llm_request")).get("config"))
    return tool_definitions(
        attributes.get("gen_ai.tool.definitions") or listed(attributes, "llm.request.functions") or config.get("tools")
    )


def _with_system(system: Sequence[Json], messages: list[Json]) -> list[Json]:
    """Some instrumentations record the system prompt both apart and among the messages."""
    return messages if messages and messages[0]["role"] == "system" else [*system, *messages]


def _flattened(message: Json, role: str) -> Json:
    content = message.get("content")
    parts = parsed(content)
    if isinstance(parts, list) and parts and all(isinstance(part, dict) and "type" in part for part in parts):
        content = parts
    return {"role": role} | message | {"content": content, "tool_calls": listed(message, "tool_calls")}


def _messages_of(events: Iterable[Event]) -> tuple[list[Json], list[Json]]:
    """The request and the reply, from the older events that hold one message each."""
    request, reply = list[Json](), list[Json]()
    for event in events:
        if event.name in ROLE_OF_EVENT:
            request += _message_in(_fields(event), ROLE_OF_EVENT[event.name])
        elif event.name == CHOICE and not (fields := _fields(event)).get("index"):
            message = fields.get("message", fields)
            inner = message if isinstance(message, dict) else {"content": _blocks_in(message)}
            reply += _message_in({"tool_calls": fields.get("tool_calls")} | inner, "assistant")
    return request, reply


def _fields(event: Event) -> Json:
    return as_object(event.body) or as_object(event.attributes.get("gen_ai.event.content")) or event.attributes


def _message_in(fields: Json, role: str) -> list[Json]:
    content = fields.get("content")
    if isinstance(content, dict) and "parts" in content:  # Gemini's own message
        return chat_messages(content, role)
    return chat_messages(fields | {"role": role, "content": _blocks_in(content), "tool_call_id": fields.get("id")})


def _blocks_in(content: Any) -> Any:
    """A span's event can hold a list of content blocks only as a string. Any other JSON is the message's text."""
    blocks, keys = parsed(content), {"text", "toolUse", "toolResult", "reasoningContent"}
    are_blocks = isinstance(blocks, list) and all(isinstance(each, dict) and keys & each.keys() for each in blocks)
    return blocks if are_blocks and blocks else content


def _tool_call(attributes: Json, otel: OtelSpan) -> ToolCall:
    said = {event.name: first(_fields(event), "content", "message") for event in otel.events}
    name = as_text(first(attributes, "gen_ai.tool.name", "traceloop.entity.name"))
    arguments = first(attributes, "gen_ai.tool.call.arguments", f"{ADK}.tool_call_args", "traceloop.entity.input")
    result = first(attributes, "gen_ai.tool.call.result", f"{ADK}.tool_response", "traceloop.entity.output")
    arguments = said.get("gen_ai.tool.message") if arguments is None else arguments
    result = said.get(CHOICE) if result is None else result
    return ToolCall(name=name, arguments=arguments_of(arguments), result=result, is_error=otel.failed)
