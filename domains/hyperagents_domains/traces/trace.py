"""Picks out of one trace the model calls in which the agent answers the user.

A trace also has calls that check, route, give a title or judge, the calls of sub-agents, and spans that describe one
call twice.
"""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from hyperagents.api.base import Json
from hyperagents_domains.traces.entries import Span
from hyperagents_domains.traces.exchanges import (
    Exchange,
    answer_in,
    exchanges_of,
    question_in,
    said_in,
    split_at_question,
    system_in,
)
from hyperagents_domains.traces.formats.messages import as_object, as_text, text_of

# A shorter text turns up in another by chance.
QUOTE_CHARACTERS = 12
# A quotation is looked for in so many nearby exchanges, which keeps the work linear.
QUOTED_WITHIN = 20
NO_CONTENT = "traces with no message content"
NO_MODEL = "traces with no model call"
NO_REPLY = "traces with no reply of the agent's"
NO_QUESTION = "replies to no message of the user's"


class Trace:
    def __init__(self, spans: Sequence[Span], resent: Container[str]) -> None:
        """`spans` are in the order in which they started. `resent` has the replies in the conversation's histories."""
        self.spans, self._resent = spans, resent
        self._by_id = {span.id: span for span in spans}
        self._above = {span.id: list(self._ancestors(span)) for span in spans}
        own = [span for span in spans if not any(each.is_aside for each in (span, *self._above[span.id]))]
        complete = [span for span in own if span.request and _has_reply(span) and not span.failed]
        models = [span for span in complete if span.kind == "model"]
        # Calls below a tool are a sub-agent's, unless the whole agent runs as somebody's tool.
        roots = [span for span in complete if span.kind == "other" and question_in(span.request) is not None]
        level = min(map(self._tools_above, models + roots), default=0)
        roots = [span for span in roots if self._tools_above(span) == level]
        self._root = min(roots, key=lambda span: len(self._above[span.id]), default=None)
        self.tool_spans = [s for s in own if s.kind == "tool" and s.tool_call and self._tools_above(s) == level]
        candidates = self._once_each([span for span in models if self._tools_above(span) == level])
        self.calls = [*map(self._with_instructions, self._agents_calls(candidates))] or self._calls_of_roots(roots)
        own_replies = [call.reply for call in self.calls]
        self.side_calls = [
            span
            for span in spans
            if span.kind == "model" and _has_reply(span) and not span.failed and self._is_side(span, own_replies)
        ]
        self.asides = {span.id for span in spans} - {span.id for span in own}

    def above(self, span: Span) -> Sequence[Span]:
        return self._above[span.id]

    def why_unusable(self) -> str:
        if not any(span.kind != "other" or span.request or span.reply for span in self.spans):
            return NO_MODEL
        if any(span.failed for span in self.spans):
            return "traces in which the agent failed"
        if not any(span.request or span.reply for span in self.spans):
            return NO_CONTENT
        return NO_REPLY if any(span.request for span in self.spans) else NO_QUESTION

    def _ancestors(self, span: Span) -> Iterator[Span]:
        seen = {span.id}
        while span.parent in self._by_id and span.parent not in seen:
            span = self._by_id[span.parent]
            seen.add(span.id)
            yield span

    def _tools_above(self, span: Span) -> int:
        return sum(each.kind == "tool" for each in self._above[span.id])

    def _is_side(self, span: Span, own_replies: Sequence[Sequence[Json]]) -> bool:
        answer = answer_in(span.reply)
        return span.reply not in own_replies and not (answer and answer in map(answer_in, own_replies))

    def _once_each(self, calls: Sequence[Span]) -> list[Span]:
        """Of spans that describe one call, the one that says most. A span around several calls is not itself one."""
        kept = {call.id: call for call in calls}
        inside: dict[str, list[str]] = {}
        for call in calls:
            for outer in (each for each in self._above[call.id] if each.id in kept):
                inside.setdefault(outer.id, []).append(call.id)
        for outer_id, ids in inside.items():
            outer, innermost = kept.pop(outer_id), [each for each in ids if each not in inside]
            for each in innermost:
                kept[each] = _fuller(kept[each], outer, is_same_call=len(innermost) == 1)
        once: list[Span] = []
        for call in kept.values():  # two instrumentations may also record a call side by side
            if once and _content(once[-1]) == _content(call):
                once[-1] = _fuller(once[-1], call, is_same_call=True)
            else:
                once.append(call)
        return once

    def _agents_calls(self, calls: Sequence[Span]) -> list[Span]:
        if not (exchanges := exchanges_of(calls)):
            return []
        main = exchanges[0]
        if len(exchanges) > 1:
            main = exchanges[max(range(len(exchanges)), key=lambda place: self._likelihood(place, exchanges))]
        if self._is_beside_root(main) or self._is_before_failure(main):
            return []
        # One trace may hold several turns. They share a history, or the system prompt where none is resent.
        turns = {main}
        for earlier, later in pairwise(each for each in exchanges if each.system == main.system):
            is_next = ("user", earlier.question) in later.history and earlier.question != later.question
            if is_next or (main.system and not self._root and earlier.question != later.question):
                turns |= {earlier, later}
        turns |= {
            each for each in exchanges if {("user", each.question), ("assistant", each.answer)} <= {*main.history}
        }
        return [call for each in exchanges if each in turns for call in each.calls]

    def _is_beside_root(self, exchange: Exchange) -> bool:
        """Whether the root shows that this is not the turn: its reply is a verdict, or its request was not recorded."""
        if not self._root or not (shown := answer_in(self._root.reply)) or not exchange.answer:
            return False
        asked, question = question_in(self._root.request) or "", exchange.question or ""
        if asked not in question:
            return len(question) < QUOTE_CHARACTERS and question not in asked and not exchange.history
        is_brief = len(exchange.answer) < len(shown) / 2 and not exchange.history and len(exchange.calls) == 1
        return is_brief and not _has_words(shown, exchange.answer)

    def _is_before_failure(self, exchange: Exchange) -> bool:
        """Whether this looks like a check, after which the agent's own call failed."""
        last = next((span for span in reversed(self.spans) if span.kind == "model"), None)
        if not last or not last.failed or self._root or exchange.answer in self._resent:
            return False
        is_retry = (system_in(last.request), question_in(last.request)) == (exchange.system, exchange.question)
        is_about_it = any(_quotes(text_of(message), exchange.answer) for message in last.request)
        is_verdict = exchange.answer.startswith("{") or 0 < len(exchange.answer) < QUOTE_CHARACTERS
        return is_verdict and len(exchange.calls) == 1 and not (is_retry or is_about_it)

    def _with_instructions(self, call: Span) -> Span:
        """Some frameworks record the system prompt and the tools only on the agent's span."""
        above = self._above[call.id]
        if not system_in(call.request) and (system := next(filter(None, (system_in(s.request) for s in above)), None)):
            call = replace(call, request=[{"role": "system", "content": system}, *call.request])
        tools = call.tools or next((each.tools for each in above if each.tools), ())
        return call if tools is call.tools or not tools else replace(call, tools=tools)

    def _likelihood(self, place: int, exchanges: Sequence[Exchange]) -> tuple[float, ...]:
        """The signs that an exchange is the agent's own, strongest first."""
        exchange, root = exchanges[place], self._root
        shown, asked = (answer_in(root.reply), question_in(root.request)) if root else ("", None)
        texts = [text_of(message) for message in exchange.calls[0].request]
        nearby = [
            each for each in exchanges[max(0, place - QUOTED_WITHIN) : place + QUOTED_WITHIN] if each is not exchange
        ]
        given = [each for each in exchanges[max(0, place - QUOTED_WITHIN) : place] if each.system != exchange.system]
        # The agent's next turn also has the last reply in its request, but as a message of its own history.
        reviews = any(
            _quotes(text, each.answer)
            for each in given
            if ("assistant", each.answer) not in exchange.history
            for text in texts
        )
        # Some instrumentations put a sub-agent beside the tool that runs it, and not below.
        results = (text_of(m).strip() for each in nearby for m in each.calls[-1].request if m["role"] == "tool")
        return (
            bool(shown) and shown == exchange.answer,
            not (exchange.answer and exchange.answer in results),
            _quotes(shown, exchange.answer) or _quotes(exchange.answer, shown),
            exchange.question is not None,
            not reviews,
            exchange.answer in self._resent,
            any(call.tools or "tool_calls" in call.reply[-1] for call in exchange.calls),
            exchange.question == asked,
            not any(
                _quotes(exchange.question, each.question) and exchange.question != each.question for each in nearby
            ),
            bool(exchange.history),
            not exchange.answer.startswith("{"),
            len(exchange.answer),
        )

    def _calls_of_roots(self, roots: Sequence[Span]) -> list[Span]:
        """Where no model's span has content, the topmost spans that have stand for the agent's calls."""
        ids = {span.id for span in roots}
        calls = []
        for root in (span for span in roots if not any(each.id in ids for each in self._above[span.id])):
            reply = split_at_question(root.reply)[1]
            if not any("tool_calls" in message for message in reply):
                below = [span for span in self.tool_spans if root in self._above[span.id]]
                reply = [*map(_as_request_for, below), *reply]
            calls.append(replace(root, reply=reply))
        return calls


def _has_reply(span: Span) -> bool:
    return any(message["role"] == "assistant" for message in split_at_question(span.reply)[1])


def _content(call: Span) -> tuple[object, ...]:
    return said_in(call.request), len(split_at_question(call.request)[1]), call.reply


def _quotes(text: str | None, quoted: str | None) -> bool:
    return bool(text and quoted and len(quoted) >= QUOTE_CHARACTERS and quoted in text)


def _has_words(text: str, answer: str) -> bool:
    """Whether the application put the answer into the text. Of a structured answer, any one value counts."""
    values = [value for value in as_object(answer).values() if isinstance(value, str) and value] or [answer]
    return any(re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text, re.IGNORECASE) for value in values)


def _fuller(call: Span, other: Span, is_same_call: bool) -> Span:
    if is_same_call and len(other.request) > len(call.request):
        call = replace(call, request=other.request, reply=other.reply)
    return replace(
        call,
        tools=[*call.tools, *other.tools] if is_same_call else call.tools or other.tools,
        model=call.model or other.model,
    )


def _as_request_for(span: Span) -> Json:
    assert span.tool_call
    function = {"name": span.tool_call.name, "arguments": as_text(span.tool_call.arguments)}
    call = {"id": span.tool_call_id or "", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}
