"""Makes a conversation's spans and ratings into its turns. It is the same for every format."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from itertools import dropwhile
from typing import Any

from hyperagents.api.base import Json
from hyperagents_domains.traces.entries import Rating, Span, earlier_reply_name
from hyperagents_domains.traces.exchanges import Exchange, exchanges_of, said_in, split_at_question
from hyperagents_domains.traces.files import MAX_DEPTH
from hyperagents_domains.traces.formats.messages import OTHER_ROLE
from hyperagents_domains.traces.recording import Recording, Turn
from hyperagents_domains.traces.steps import history_of, trajectory_of
from hyperagents_domains.traces.trace import NO_QUESTION, QUOTE_CHARACTERS, Trace

REPEATED = "repeated spans or lines"
SIDE_CALLS = "side calls, such as guardrails, titles and sub-agents"
UNATTACHED = "ratings of something other than a usable turn"
ODD_ROLE = "turns with a message whose role is not system, user, assistant or tool"
TOO_DEEP = f"turns with tool data nested more than {MAX_DEPTH} levels deep"
# How many earlier messages are given back to a turn whose request left them out.
MAX_RESTORED = 200


def assemble(
    objects: Sequence[Sequence[Span]], ratings: Sequence[Rating], position: int, skipped: Counter[str]
) -> Recording | None:
    """`objects` has the conversation's spans by the object of the export that they came in, in the export's order."""
    traces = _traces(_whole_spans(objects, skipped))
    for trace in traces.values():
        if not trace.calls:
            skipped[trace.why_unusable()] += 1
        elif trace.side_calls:
            skipped[SIDE_CALLS] += len(trace.side_calls)
    turns = _Turns(traces, skipped)
    exchanges = exchanges_of(call for trace in traces.values() for call in trace.calls)
    for exchange, following in zip(exchanges, [*exchanges[1:], None], strict=False):
        turns.add(exchange, following.calls[0].request if following else ())
    if not (rated := turns.rated(ratings)):
        return None
    spans = [span for trace in traces.values() for span in trace.spans]
    session = next((span.conversation for span in spans if span.conversation), None)
    started = min((span.started for span in spans if span.started is not None), default=None)
    return Recording(session or spans[0].trace, started, position, rated)


def _whole_spans(objects: Sequence[Sequence[Span]], skipped: Counter[str]) -> list[Span]:
    parts: dict[tuple[str, str], list[Span]] = {}
    trace_of = {span.id: span.trace for spans in objects for span in spans if span.trace}
    for spans in objects:
        keys = [(span.trace or trace_of.get(span.id, ""), span.id) for span in spans]
        # Equal parts in one object are a message that was said twice.
        new = [(key, span) for key, span in zip(keys, spans, strict=True) if span not in parts.get(key, ())]
        if len(new) < len(spans):
            skipped[REPEATED] += len(spans) - len(new)
        for key, span in new:
            parts.setdefault(key, []).append(span)
    return [_joined(each) for each in parts.values()]


def _joined(parts: Sequence[Span]) -> Span:
    if len(parts) == 1:
        return parts[0]
    whole: Json = {
        field.name: next(
            (value for part in parts if (value := getattr(part, field.name))), getattr(parts[0], field.name)
        )
        for field in fields(Span)
    }
    whole["kind"] = next((part.kind for part in parts if part.kind != "other"), "other")
    for name in ("request", "reply", "tools"):
        whole[name] = []
        for items in (list(getattr(part, name)) for part in parts):
            if items != whole[name]:  # a later part may say it all again
                whole[name] += items
    if calls := [part.tool_call for part in parts if part.tool_call]:
        ended = next((call for call in calls if call.result is not None), calls[0])
        name, arguments = max(call.name for call in calls), max((call.arguments for call in calls), key=len)
        whole["tool_call"] = ended.model_copy(update={"name": name, "arguments": arguments})
    return Span(**whole)


def _traces(spans: Sequence[Span]) -> dict[str, Trace]:
    """In the order in which they started. With no times, a longer history comes after a shorter one."""
    by_id, by_trace = {span.id: span for span in spans}, dict[str, list[Span]]()
    if all(span.started is not None for span in spans):
        spans = sorted(spans, key=lambda span: (span.started, len(span.request)))
    elif all(span.id == span.trace for span in spans) and any(len(said_in(span.request)) > 1 for span in spans):
        spans = _by_history(spans)
    else:
        spans = sorted(spans, key=lambda span: (span.started is None, span.started or 0))
    for span in spans:
        top, seen = span, {span.id}
        while not top.trace and top.parent in by_id and top.parent not in seen:
            top = by_id[top.parent]
            seen.add(top.id)
        trace = top.trace or top.parent or top.id
        by_trace.setdefault(trace, []).append(span if span.trace else replace(span, trace=trace))
    resent = {text for span in spans for role, text in said_in(span.request) if role == "assistant"}
    return {trace: Trace(own, resent) for trace, own in by_trace.items()}


def _by_history(lines: Sequence[Span]) -> Sequence[Span]:
    """Lines with no times stay in the file's order, unless all have the whole history, which shows their order."""
    openings = {tuple(said_in(line.request)[:1]) for line in lines}
    return sorted(lines, key=lambda line: len(line.request)) if len(openings) == 1 else lines


class _Turns:
    def __init__(self, traces: dict[str, Trace], skipped: Counter[str]) -> None:
        self._traces, self._skipped = traces, skipped
        self._tool_spans = {name: list(trace.tool_spans) for name, trace in traces.items()}
        self._turns: list[Turn] = []
        self._last: Exchange | None = None
        self._resends_history = False
        self._by_content: dict[tuple[str | None, str], int] = {}
        self._by_name: dict[str, int] = {}

    def add(self, exchange: Exchange, later: Sequence[Json]) -> None:
        if any(each["role"] == OTHER_ROLE for call in exchange.calls for each in (*call.request, *call.reply)):
            self._skipped[ODD_ROLE] += 1
            return
        if exchange.question is None:
            self._skipped[NO_QUESTION] += 1
            return
        if self._is_about_last_turn(exchange):
            self._skipped[SIDE_CALLS] += len(exchange.calls)
            return
        known = dict(self._by_content) if exchange.calls[0].earlier_replies else {}
        for earlier, names in _earlier_exchanges(exchange.calls[0]):
            if (number := known.get((earlier.question, earlier.answer))) is None:
                number = self._add(earlier, exchange.calls[0].request)
            if number is not None:
                self._by_name |= dict.fromkeys(names, number)
        if (number := self._add(exchange, later)) is not None:
            for call in exchange.calls:
                above = (span.id for span in self._traces[call.trace].above(call))
                for name in call.names:
                    self._by_name.setdefault(name, number)
                self._by_name |= dict.fromkeys((call.id, call.trace, *above), number)

    def rated(self, ratings: Sequence[Rating]) -> list[Turn]:
        """The turns, each with its ratings."""
        attached: list[list[Rating]] = [[] for _ in self._turns]
        numbers = self._turn_numbers() if ratings and self._turns else {}
        for rating in dict.fromkeys(ratings):
            if rating.about in numbers:
                attached[numbers[rating.about]].append(rating)
            else:
                self._skipped[UNATTACHED] += 1
        return [replace(turn, ratings=_distinct(own)) for turn, own in zip(self._turns, attached, strict=True)]

    def _turn_numbers(self) -> dict[str, int]:
        numbers = dict(self._by_name)
        for name, trace in self._traces.items():
            others = trace.asides | {span.id for span in trace.side_calls}
            for span in trace.spans:
                if name in numbers and span.id not in others:
                    numbers |= {
                        each: numbers[name] for each in (span.id, span.response_id) if each and each not in numbers
                    }
                if span.conversation:
                    numbers[span.conversation] = len(self._turns) - 1
        return numbers

    def _add(self, exchange: Exchange, later: Sequence[Json]) -> int | None:
        first, number = exchange.calls[0], len(self._turns)
        reply = trajectory_of(exchange, later, self._tool_spans[first.trace], number)
        if _is_too_deep([reply.tools, [[call.arguments, call.result] for call in reply.tool_calls]]):
            self._skipped[TOO_DEEP] += 1
            return None
        before = [*self._left_out_of(exchange), *history_of(split_at_question(first.request)[0], number)]
        self._turns.append(Turn(exchange.system, before, reply, model=first.model))
        self._last = exchange
        self._resends_history |= bool(exchange.history)
        self._by_content[exchange.question, exchange.answer] = number
        return number

    def _left_out_of(self, exchange: Exchange) -> Sequence[Json]:
        """The start of the conversation, if the request has only its last messages."""
        if not self._turns or (self._resends_history and not exchange.history):
            return ()
        last = self._turns[-1]
        if not exchange.history and said_in(last.before) == [("user", exchange.question)]:
            return ()  # the first message again, whose recorded reply the agent must not see
        so_far = [*last.before, *history_of(last.reply.messages, len(self._turns))]
        if len(so_far) > MAX_RESTORED:
            so_far = list(dropwhile(lambda message: message["role"] != "user", so_far[-MAX_RESTORED:]))
        if not exchange.history:
            return so_far
        said = [place for place, message in enumerate(so_far) if said_in([message])]
        if len(said) <= len(exchange.history):
            return ()
        start = said[-len(exchange.history)]
        return so_far[:start] if said_in(so_far[start:]) == exchange.history else ()

    def _is_about_last_turn(self, exchange: Exchange) -> bool:
        """A title or a review that has a trace of its own: it quotes the last turn, under another system prompt."""
        last = self._last
        if not last or exchange.history or exchange.system == last.system or exchange.question == last.question:
            return False
        texts = [text for text in (last.question, last.answer) if text and len(text) >= QUOTE_CHARACTERS]
        return any(text in (exchange.question or "") for text in texts) and not exchange.calls[0].tools


def _earlier_exchanges(line: Span) -> Iterator[tuple[Exchange, list[str]]]:
    """The turns of a transcript before its last, each with the names that its ratings have."""
    start = 0
    for end, message in enumerate(line.request if line.earlier_replies else ()):
        if message["role"] != "user":
            continue
        if start and (places := [place for place in line.earlier_replies if start <= place < end]):
            call = replace(line, request=line.request[:start], reply=line.request[start:end], earlier_replies=())
            yield Exchange([call]), [earlier_reply_name(line.id, place) for place in places]
        start = end + 1


def _distinct(ratings: Sequence[Rating]) -> list[Rating]:
    originals = {rating.name for rating in ratings if not rating.is_summary}
    kept = (rating for rating in ratings if not (rating.is_summary and rating.name in originals))
    return list({replace(rating, about=""): rating for rating in kept}.values())


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 3):
        lists = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        if not (level := [inner for each in lists for inner in each]):
            return False
    return True
