"""Langfuse's traces, observations and scores: from its UI, its blob storage export, or its API.

Blob storage writes a field as `trace_id`, and the others as `traceId`.
"""

import re
from collections.abc import Iterator
from typing import Any

from hyperagents.api.base import Json
from hyperagents_domains.traces.entries import Format, Rating, Span
from hyperagents_domains.traces.formats.fields import (
    corrected_reply,
    name,
    score,
    seconds,
    step_reply,
    step_request,
    tool_step,
)
from hyperagents_domains.traces.formats.messages import (
    as_object,
    as_text,
    first,
    model_reply_in,
    parsed,
    tool_definitions,
)

ASIDES = ("GUARDRAIL", "EVALUATOR")
TYPES = ("SPAN", "EVENT", "GENERATION", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EMBEDDING", *ASIDES)
SCORE_TYPES = ("NUMERIC", "BOOLEAN", "CATEGORICAL", "CORRECTION", "TEXT")
# The UI's export has a column for each score's name, with a list of its values. These lists are not scores.
OTHER_LISTS = {
    *("input", "output", "metadata", "tags", "traceTags", "trace_tags", "scores", "observations", "comments"),
    *("toolCalls", "tool_calls", "toolCallNames", "tool_call_names", "toolDefinitions", "tool_definitions"),
}
# Some instrumentations record a request as one text, with a role before each message.
ROLE_LINE = re.compile(r"^(system|developer|user|assistant|tool): ", re.MULTILINE)


def recognizes(record: Json) -> bool:
    if _is_page(record):
        return any(isinstance(row, dict) and recognizes(row) for row in record["data"][:1])
    is_row = _is_observation(record) or _is_score(record) or _is_trace(record)
    return is_row or any(map(recognizes, _objects([record.get("trace")]) + _objects(record.get("observations"))[:1]))


def read(record: Json) -> Iterator[Span | Rating]:
    if _is_score(record):
        yield from _score(record)
    elif _is_observation(record):
        yield _observation(record)
        yield from _score_columns(record)
    elif _is_trace(record):
        yield _trace(record)
        yield from _score_columns(record)
    for key in ("data", "observations", "scores", "corrections"):
        for row in _objects(record.get(key)):
            yield from read(row)
    if trace := as_object(record.get("trace")):
        yield from read(trace)


def _objects(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _is_page(record: Json) -> bool:
    return isinstance(record.get("data"), list) and "id" not in record


def _is_observation(row: Json) -> bool:
    return row.get("type") in TYPES and "id" in row and ("traceId" in row or "trace_id" in row)


def _is_score(row: Json) -> bool:
    is_linked = row.keys() & {"traceId", "trace_id", "subject", "sessionId", "session_id", "observationId"}
    return "name" in row and first(row, "dataType", "data_type") in SCORE_TYPES and bool(is_linked or "source" in row)


def _is_trace(row: Json) -> bool:
    own = row.keys() & {
        "bookmarked",
        "htmlPath",
        "observations",
        "public",
        "release",
        "projectId",
        "project_id",
        "tags",
    }
    return {"id", "timestamp"} <= row.keys() and bool(row.keys() & {"sessionId", "session_id"}) and len(own) >= 2


def _root_of(trace: str) -> str:
    """A trace has an input and an output of its own, so it is read as the span above all its observations."""
    return f"trace:{trace}"


def _trace(row: Json) -> Span:
    return Span(
        id=_root_of(as_text(row["id"])),
        trace=as_text(row["id"]),
        kind="other",
        conversation=name(first(row, "sessionId", "session_id")),
        started=seconds(row["timestamp"]),
        request=step_request(row.get("input"), is_whole=True),
        reply=step_reply(row.get("output"), is_whole=True),
        user=name(first(row, "userId", "user_id")),
    )


def _observation(row: Json) -> Span:
    trace, parent = (
        as_text(first(row, "traceId", "trace_id")),
        first(row, "parentObservationId", "parent_observation_id"),
    )
    given, output, metadata = parsed(row.get("input")), row.get("output"), as_object(row.get("metadata"))
    attributes = as_object(metadata.get("attributes"))
    error = (first(row, "statusMessage", "status_message") or "Error") if row.get("level") == "ERROR" else None
    common: Json = {
        "id": as_text(row["id"]),
        "trace": trace,
        "parent": name(parent) or _root_of(trace),
        "conversation": name(first(row, "sessionId", "session_id")),
        "started": seconds(first(row, "startTime", "start_time")),
        "failed": bool(error),
        "user": name(first(row, "userId", "user_id")),
    }
    if row["type"] == "TOOL":
        tool = as_text(first(attributes, "gen_ai.tool.name", "tool.name") or row.get("name"))
        call, call_id = tool_step(tool, given, output, error)
        call_id = call_id or name(first(attributes, "gen_ai.tool.call.id", "ai.toolCall.id"))
        return Span(kind="tool", tool_call=call, tool_call_id=call_id, **common)
    if row["type"] != "GENERATION":
        request, reply = step_request(given, is_whole=not parent), step_reply(output, is_whole=not parent)
        return Span(kind="other", request=request, reply=reply, is_aside=row["type"] in ASIDES, **common)
    # Langfuse's LangChain handler lists the tools among the messages, with the role `tool`.
    listed = [each for each in _objects(given) if each.get("role") == "tool" and _defines_tool(each)]
    body, answer = as_object(given), as_object(output)
    holders = (body, as_object(body.get("config")), metadata, answer, as_object(row.get("modelParameters")))
    tools = [each["content"] for each in listed] or next((each["tools"] for each in holders if each.get("tools")), [])
    request = _request([each for each in given if each not in listed] if listed else given)
    if isinstance(system := answer.get("instructions"), str) and not any(each["role"] == "system" for each in request):
        request.insert(0, {"role": "system", "content": system})  # the Responses API echoes it
    return Span(
        kind="model",
        request=request,
        reply=model_reply_in(output),
        tools=tool_definitions(tools or attributes.get("gen_ai.tool.definitions")),
        model=name(first(row, "model", "providedModelName", "provided_model_name")),
        response_id=name(answer.get("id")) if "model" in answer else None,
        follows=name(answer.get("previous_response_id")),
        **common,
    )


def _request(given: Any) -> list[Json]:
    if isinstance(given, str) and ROLE_LINE.match(given):
        pieces = ROLE_LINE.split(given)[1:]
        pairs = zip(pieces[::2], map(str.strip, pieces[1::2]), strict=True)
        given = [{"role": role, "content": text} for role, text in pairs if text != "None"]
    listed = as_object(given).get("messages")
    if isinstance(listed, list) and all(isinstance(each, str) and each.startswith("role=") for each in listed):
        return []  # Python's own printing of the objects, which cannot be read back
    return step_request(given, is_whole=True)


def _defines_tool(message: Json) -> bool:
    content = message.get("content")
    return isinstance(content, dict) and "tool_call_id" not in message and bool(tool_definitions(content))


def _score(row: Json) -> Iterator[Rating]:
    ids = first(row, "observationId", "observation_id", "traceId", "trace_id", "sessionId", "session_id")
    about = as_text(as_object(row.get("subject")).get("id") or ids)
    kind, label = first(row, "dataType", "data_type"), as_text(row["name"])
    text = first(row, "longStringValue", "long_string_value", "stringValue", "string_value", "value")
    comment, is_automatic = as_text(row.get("comment")), row.get("source") == "EVAL"
    if kind == "CORRECTION":
        yield Rating(about, label, None, comment, corrected_reply(text), is_automatic)
    elif kind == "TEXT":
        yield Rating(about, label, None, "\n".join(filter(None, (as_text(text), comment))), None, is_automatic)
    else:
        value = score(text if kind == "CATEGORICAL" else row.get("value"))
        value = bool(value) if kind == "BOOLEAN" and isinstance(value, float) else value
        yield Rating(about, label, value, comment, None, is_automatic)


def _score_columns(row: Json) -> Iterator[Rating]:
    for column, cell in row.items():
        if column not in OTHER_LISTS and isinstance(values := parsed(cell), list):
            scores = (found for value in values if (found := score(value)) is not None)
            yield from (Rating(as_text(row["id"]), column, each, is_summary=True) for each in scores)


FORMAT = Format(
    "Langfuse",
    recognizes,
    read,
    "export the observations with their input and output (in the API, add `io` to `fields`), and check that the "
    "application captures them",
)
