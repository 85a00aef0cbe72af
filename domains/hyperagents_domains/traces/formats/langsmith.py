"""LangSmith's runs and feedback. A run may be whole, hold its child runs, or come as a `post` and a `patch`."""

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

RUN_TYPES = ("llm", "chain", "tool", "retriever", "embedding", "prompt", "parser")
PAGES = ("runs", "items", "post", "patch", "feedback")
# A run's own `session_id` is its project. Only in its metadata does that name mean a thread.
THREAD = ("thread_id", "session_id", "conversation_id")
AUTOMATIC = ("model", "auto_eval", "evaluator")


def recognizes(record: Json) -> bool:
    rows = (record, *(row for key in PAGES for row in _objects(record.get(key))[:1]))
    return any(_is_run(row) or _is_feedback(row) for row in rows)


def read(record: Json, parent: str | None = None) -> Iterator[Span | Rating]:
    if _is_feedback(record):
        yield _feedback(record)
        return
    if is_run := _is_run(record):
        yield (span := _run(record, parent))
        yield from _statistics(span.id, as_object(record.get("feedback_stats")))
        for child in _objects(record.get("child_runs")):
            yield from read(child, span.id)
    for key in PAGES:
        for row in _objects(record.get(key)):
            yield from read({"run_id": span.id} | row if is_run else {"operation": key} | row)


def _objects(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value := parsed(value), list) else []


def _is_run(row: Json) -> bool:
    is_typed = str(row.get("run_type")).lower() in RUN_TYPES and row.keys() & {"trace_id", "start_time", "inputs"}
    is_patch = row.get("operation") == "patch" and row.keys() & {"outputs", "end_time"}
    return bool(first(row, "id", "run_id") and (is_typed or is_patch))


def _is_feedback(row: Json) -> bool:
    has_opinion = row.keys() & {"score", "value", "comment", "correction"}
    return "key" in row and bool(has_opinion and row.keys() & {"run_id", "feedback_source", "feedback_thread_id"})


def _run(row: Json, parent: str | None) -> Span:
    extra, kind = as_object(row.get("extra")), as_text(row.get("run_type")).lower()
    metadata = as_object(extra.get("metadata")) | as_object(row.get("metadata"))
    inputs, outputs = as_object(row.get("inputs")), as_object(row.get("outputs"))
    ancestors = parsed(row.get("parent_run_ids"))
    if isinstance(ancestors, list) and ancestors:
        parent = name(ancestors[-1])
    parent = name(row.get("parent_run_id")) or parent
    call = call_id = None
    if kind in ("tool", ""):  # a patch does not say what it completes
        result = outputs["output"] if outputs.keys() == {"output"} else outputs or None
        call, call_id = tool_step(as_text(row.get("name")), inputs, result, row.get("error"))
    is_whole, settings = kind == "llm" or not parent, as_object(extra.get("invocation_params"))
    return Span(
        id=as_text(first(row, "id", "run_id")),
        trace=as_text(row.get("trace_id")),
        kind="model" if kind == "llm" else "tool" if kind == "tool" else "other",
        parent=parent,
        conversation=name(first(metadata, *THREAD) or row.get("thread_id")),
        started=seconds(row.get("start_time")),
        request=[] if kind == "tool" else step_request(inputs, is_whole),
        reply=[] if kind == "tool" else model_reply_in(outputs) if kind == "llm" else step_reply(outputs, is_whole),
        tools=tool_definitions(first(inputs, "tools", "functions") or first(settings, "tools", "functions")),
        tool_call=call,
        tool_call_id=call_id,
        model=name(metadata.get("ls_model_name") or first(settings, "model", "model_name") or inputs.get("model")),
        response_id=name(outputs.get("id")) if "model" in outputs else None,
        failed=bool(row.get("error")),
        user=name(metadata.get("user_id")),
        follows=name(inputs.get("previous_response_id")),
    )


def _feedback(row: Json) -> Rating:
    return Rating(
        about=as_text(first(row, "run_id", "trace_id", "feedback_thread_id")),
        name=as_text(row["key"]),
        value=score(first(row, "score", "value")),
        comment=as_text(row.get("comment")),
        correction=corrected_reply(row.get("correction")),
        is_automatic=as_object(row.get("feedback_source")).get("type") in AUTOMATIC,
    )


def _statistics(run: str, statistics: Json) -> Iterator[Rating]:
    for key, each in statistics.items():
        figures = as_object(each)
        counts, sources = as_object(figures.get("values")), parsed(figures.get("sources")) or []
        value = figures.get("avg")
        if value is None and counts:
            value = max(counts, key=counts.__getitem__)
        comment = "\n".join(as_text(each) for each in figures.get("comments") or () if each)
        is_automatic = bool(sources) and all(as_object(source).get("type") in AUTOMATIC for source in sources)
        if value is not None or comment:
            yield Rating(run, key, score(value), comment, None, is_automatic, is_summary=True)


FORMAT = Format(
    "LangSmith",
    recognizes,
    read,
    "export the runs with their `inputs` and `outputs`, and record them without LANGSMITH_HIDE_INPUTS and "
    "LANGSMITH_HIDE_OUTPUTS",
)
