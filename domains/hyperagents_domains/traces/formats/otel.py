"""OpenTelemetry exports. One file may hold spans of both conventions, and spans that are not about models."""

from collections.abc import Iterator

from hyperagents.api.base import Json
from hyperagents_domains.traces.entries import Format, Rating, Span
from hyperagents_domains.traces.formats import genai, openinference, otlp


def read(record: Json) -> Iterator[Span | Rating]:
    for otel in otlp.spans_in(record):
        span = genai.read_span(otel)
        yield (span := openinference.read_span(otel, span) if openinference.KIND in otel.attributes else span)
        # A span cannot change once it has ended, so a later rating is on a new span that links to it.
        is_carrier = len(otel.links) == 1 and (span.is_aside or not span.reply)
        trace, rated = otel.links[0] if is_carrier else (otel.trace, otel.id)
        yield from genai.ratings_in(otel.events, rated)
        yield from openinference.ratings_in(otel.attributes, trace, rated)
    yield from genai.read_logs(otlp.logs_in(record))


FORMAT = Format(
    "OpenTelemetry",
    otlp.is_telemetry,
    read,
    "set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only where the agent runs. Older instrumentations "
    "take `true`, and write log records, which must be in one folder with the spans. With OpenInference, unset "
    "OPENINFERENCE_HIDE_INPUTS and OPENINFERENCE_HIDE_OUTPUTS",
)
