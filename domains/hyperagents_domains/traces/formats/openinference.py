"""OpenInference's conventions for the attributes of OpenTelemetry spans."""

from collections.abc import Iterator
from dataclasses import replace

from hyperagents.api.base import Json
from hyperagents.domain import ToolCall
from hyperagents_domains.traces.entries import Rating, Span
from hyperagents_domains.traces.formats.messages import (
    arguments_of,
    as_object,
    as_text,
    chat_messages,
    first,
    model_reply_in,
    reply_in,
    request_in,
    tool_definitions,
)
from hyperagents_domains.traces.formats.otlp import OtelSpan, listed

KIND = "openinference.span.kind"
# smolagents records roles of its own, and sends them to the model as these.
SENT_AS = {"tool-call": "assistant", "tool-response": "user"}
OLDER_CALL = {"name": "name", "arguments": "arguments_json"}


def read_span(otel: OtelSpan, general: Span) -> Span:
    """`general` is what the span's other attributes say, since it may follow both conventions."""
    attributes = otel.attributes
    kind, given, made = as_text(attributes[KIND]).upper(), attributes.get("input.value"), attributes.get("output.value")
    if kind == "TOOL":
        name = as_text(first(attributes, "tool.name", "gen_ai.tool.name")) or otel.name
        call = general.tool_call if given is None and made is None else None
        call_id = as_text(first(attributes, "tool.id", "tool_call.id")) or general.tool_call_id
        call = call or ToolCall(name=name, arguments=arguments_of(given), result=made, is_error=otel.failed)
        return replace(general, kind="tool", tool_call=call, tool_call_id=call_id)
    if kind == "LLM":
        body = as_object(given) | as_object(attributes.get("llm.invocation_parameters"))
        schemas = [each.get("tool.json_schema") for each in listed(attributes, "llm.tools")]
        return replace(
            general,
            kind="model",
            request=_messages(listed(attributes, "llm.input_messages")) or general.request or request_in(given),
            reply=_messages(_first_choice(attributes, body)) or general.reply or model_reply_in(made),
            tools=tool_definitions(schemas or body.get("tools")) or general.tools,
            model=as_text(attributes.get("llm.model_name")) or general.model,
            response_id=general.response_id or as_text(as_object(made).get("id")) or None,
            follows=as_text(body.get("previous_response_id")) or general.follows,
        )
    if kind in ("AGENT", "CHAIN"):
        reply = _messages(listed(attributes, "llm.output_messages")) or general.reply or reply_in(made)
        return replace(general, request=general.request or request_in(given), reply=reply)
    return replace(general, is_aside=kind in ("GUARDRAIL", "EVALUATOR"))


def ratings_in(attributes: Json, trace: str, span: str) -> Iterator[Rating]:
    for scope, about in (("", span), ("trace.", trace), ("session.", as_text(attributes.get("session.id")))):
        for noun in ("annotation", "evaluation"):
            for fields in listed(attributes, f"{scope}{noun}s"):
                yield Rating(
                    about,
                    as_text(fields.get(f"{noun}.name")) or noun,
                    first(fields, f"{noun}.score", f"{noun}.label"),
                    as_text(fields.get(f"{noun}.explanation")),
                    is_automatic=fields.get(f"{noun}.annotator_kind") in ("LLM", "CODE"),
                )


def _first_choice(attributes: Json, request: Json) -> list[Json]:
    """The output messages are either the items of one reply, or several replies to choose from."""
    outputs = listed(attributes, "llm.output_messages")
    return outputs if request.get("n") in (None, 1) else outputs[:1]


def _messages(flattened: list[Json]) -> list[Json]:
    return chat_messages([_message(each) for each in flattened])


def _message(fields: Json) -> Json:
    calls = listed(fields, "message.tool_calls") or [
        part for part in listed(fields, "message.contents") if "tool_call.function.name" in part
    ]
    parts = [part for each in listed(fields, "message.contents") if (part := _part(each))]
    parts += [each[""] for each in listed(fields, "message.content") if "" in each]
    older_call = {key: fields.get(f"message.function_call_{name}") for key, name in OLDER_CALL.items()}
    return {
        "role": SENT_AS.get(role := as_text(fields.get("message.role")), role),
        "content": fields.get("message.content") or parts,
        "tool_call_id": fields.get("message.tool_call_id"),
        "tool_calls": [_call(call) for call in calls],
        "function_call": older_call if older_call["name"] else None,
    }


def _call(fields: Json) -> Json:
    function = {key: fields.get(f"tool_call.function.{key}") for key in ("name", "arguments")}
    return {"id": fields.get("tool_call.id"), "function": function}


def _part(fields: Json) -> Json | None:
    if url := fields.get("message_content.image.image.url"):
        return {"type": "image_url", "image_url": {"url": url}}
    text = fields.get("message_content.text")
    return {"type": fields.get("message_content.type") or "text", "text": text} if text else None
