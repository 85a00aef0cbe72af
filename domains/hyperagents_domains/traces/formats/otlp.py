"""Decodes OpenTelemetry's spans and log records, whatever their attributes mean.

It reads OTLP JSON, Tempo's older names for the same, and what the Python SDK's `to_json` writes.
"""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from hyperagents.api.base import Json
from hyperagents_domains.traces.formats.messages import as_text, first

SPANS = ("resourceSpans", "resource_spans", "batches")
LOGS = ("resourceLogs", "resource_logs")
METRICS = ("resourceMetrics", "resource_metrics")
SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "scopeLogs", "scope_logs")
# What instrumentations record in place of content that they were told to hide.
HIDDEN = ("__REDACTED__", "<elided>")


@dataclass(frozen=True)
class Event:
    """A log record, or an event of a span. An id that it lacks is empty."""

    name: str
    trace: str
    span: str
    time: float | None
    attributes: Json
    body: Any


@dataclass(frozen=True)
class OtelSpan:
    trace: str
    id: str
    parent: str | None
    name: str
    started: float | None
    failed: bool
    attributes: Json
    events: Sequence[Event]
    links: Sequence[tuple[str, str]]
    """The trace and the id of each linked span."""


def is_telemetry(record: Json) -> bool:
    if any(isinstance(record.get(key), list) for key in (*SPANS, *LOGS, *METRICS)):
        return True
    listed = record.get("spans")
    return _is_single(listed[0] if isinstance(listed, list) and listed else record)


def spans_in(record: Json) -> Iterator[OtelSpan]:
    if _is_single(record) and "name" in record:
        yield _span(record)
    for scope in (record, *_scopes(record, SPANS)):
        yield from map(_span, scope.get("spans") or ())


def logs_in(record: Json) -> Iterator[Event]:
    if _is_single(record) and "name" not in record:
        yield _event(record, *_ids(record))
    for scope in _scopes(record, LOGS):
        yield from (_event(log, *_ids(log)) for log in first(scope, "logRecords", "log_records") or ())


def listed(attributes: Json, prefix: str) -> list[Json]:
    """The objects of a flattened list: `prefix.0.role` becomes the first one's `role`."""
    found: dict[int, Json] = {}
    for key, value in attributes.items():
        if key.startswith(prefix):
            index, _, rest = key[len(prefix) + 1 :].partition(".")
            if index.isdecimal():
                found.setdefault(int(index), {})[rest] = value
    return [found[index] for index in sorted(found)]


def _is_single(record: Any) -> bool:
    if not (isinstance(record, dict) and "attributes" in record):
        return False
    return {"trace_id", "span_id"} <= _context(record).keys() or {"traceId", "spanId"} <= record.keys()


def _scopes(record: Json, keys: tuple[str, ...]) -> Iterator[Json]:
    for resource in first(record, *keys) or ():
        yield from first(resource, *SCOPES) or ()


def _span(span: Json) -> OtelSpan:
    (trace, own), attributes = _ids(span), _attributes(span.get("attributes"))
    if not (trace and own):
        raise ValueError("a span has no ids")
    status = first(span.get("status") or {}, "code", "status_code")
    return OtelSpan(
        trace=trace,
        id=own,
        parent=_hex(first(span, "parentSpanId", "parent_span_id", "parent_id")) or None,
        name=as_text(span.get("name")),
        started=_seconds(first(span, "startTimeUnixNano", "start_time_unix_nano", "start_time")),
        failed=status in (2, "STATUS_CODE_ERROR", "ERROR") or "error.type" in attributes,
        attributes=attributes,
        events=[_event(event, trace, own) for event in first(span, "events", "span_events") or ()],
        links=[_ids(link) for link in span.get("links") or ()],
    )


def _event(event: Json, trace: str, span: str) -> Event:
    attributes, body = _attributes(event.get("attributes")), event.get("body")
    name = first(event, "eventName", "event_name", "name") or first(attributes, "event.name", "otel.event.name")
    times = ("timeUnixNano", "time_unix_nano", "timestamp", "observedTimeUnixNano", "observed_timestamp")
    time = next(filter(None, (_seconds(event.get(key)) for key in times)), None)
    is_typed = isinstance(body, dict) and len(body) == 1 and next(iter(body)).endswith(("Value", "_value"))
    return Event(as_text(name), trace, span, time, attributes, _value(body) if is_typed else body)


def _context(record: Json) -> Json:
    return context if isinstance(context := record.get("context"), dict) else record


def _ids(record: Json) -> tuple[str, str]:
    context = _context(record)
    return _hex(first(context, "traceId", "trace_id")), _hex(first(context, "spanId", "span_id"))


def _hex(value: Any) -> str:
    """OTLP JSON has ids in hex, and protobuf's own JSON has them in base64. An id of zeros means none."""
    text = as_text(value)
    text = base64.b64decode(text).hex() if text.endswith("=") else text.removeprefix("0x").lower()
    return text if text.strip("0") else ""


def _seconds(time: Any) -> float | None:
    if isinstance(time, str) and "T" in time:
        return datetime.fromisoformat(time).timestamp()
    return int(time or 0) / 1e9 or None


def _attributes(attributes: Any) -> Json:
    if isinstance(attributes, list):
        attributes = {pair["key"]: _value(pair.get("value")) for pair in attributes}
    return {key: value for key, value in (attributes or {}).items() if value not in HIDDEN}


def _value(typed: Json | None) -> Any:
    for kind, value in (typed or {}).items():
        if kind.startswith("array"):
            return [_value(each) for each in value.get("values") or ()]
        if kind.startswith("kvlist"):
            return _attributes(value.get("values"))
        return int(value) if kind.startswith("int") else value
    return None
