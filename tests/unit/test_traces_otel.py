"""Reads OpenTelemetry exports: what the real instrumentations write, and the placements of other versions."""

import base64
import json

import pytest

from hyperagents.domain import BadInput
from hyperagents_domains.traces.export import Export, format_of
from support import traced_agent as shop
from support.provider import serving

WAYS = ["span_only", "event_only", "span_and_event", "console", "openinference"]
TRACE, ROOT = "ab" * 16, "cd" * 8
ASKED, SAID = "Where is order 7?", "It is in Depot 0."
CALL = {"id": "call_7", "type": "function", "function": {"name": "track", "arguments": '{"order": 7}'}}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    with serving() as provider:
        shop.record(provider, folder, dict.fromkeys([*WAYS, "no_content"], 3), "a-key")
    return folder


def test_the_real_instrumentations_give_the_conversations_that_were_held(recorded):
    for way in WAYS:
        export = Export(recorded / way)
        conversations = list(export.conversations())
        assert format_of(recorded / way) == "OpenTelemetry"
        assert [each.id for each in conversations] == ["chat-100", "chat-101", "chat-102"], way
        assert export.skipped == {"traces with no model call": 3}, way  # those of the ratings' requests
        for order, (asked, thanked) in enumerate((each.turns for each in conversations), 100):
            assert (asked.system, asked.model, asked.reply.tools) == (shop.SYSTEM, "shop", [shop.TOOL]), way
            assert asked.before == [{"role": "user", "content": shop.question(order, "a-key")}], way
            calls = [(call.name, call.arguments, call.result["place"]) for call in asked.reply.tool_calls]
            assert calls == [("track", {"order": order}, shop.city(order))], way
            assert asked.reply.messages[-1]["content"] == shop.answer(order), way
            rating = ("thumbs", 1, "") if shop.is_helped(order) else ("thumbs", 0, shop.COMPLAINT)
            assert [(each.name, each.value, each.comment) for each in asked.ratings] == [rating], way
            assert [each["role"] for each in thanked.before] == ["user", "assistant", "tool", "assistant", "user"], way
            assert (thanked.reply.messages[0]["content"], thanked.ratings) == ("You are welcome.", []), way

    for without_content in ("no_content", "event_only/spans.jsonl"):
        with pytest.raises(BadInput, match=f"no message content; set {shop.CAPTURE}=span_only"):
            list(Export(recorded / without_content).conversations())


def typed(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(typed, value))}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def pairs(attributes):
    return [{"key": key, "value": typed(value)} for key, value in attributes.items()]


def span(number, attributes, events=(), **fields):
    events = [{"name": name, "attributes": pairs(own)} for name, own in events]
    ids = {"traceId": TRACE, "spanId": f"{number:016x}", "parentSpanId": ROOT}
    return ids | {"startTimeUnixNano": str(number * 10**9), "attributes": pairs(attributes), "events": events} | fields


def spans(*listed):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(listed)}]}]}


def logs(number, *events):
    ids = {"traceId": TRACE, "spanId": f"{number:016x}"}
    records = [ids | {"attributes": pairs({"event.name": name}), "body": typed(body)} for name, body in events]
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}


def turns_in(tmp_path, *documents):
    (tmp_path / "traces.jsonl").write_text("\n".join(map(json.dumps, documents)))
    return [turn for each in Export(tmp_path / "traces.jsonl").conversations() for turn in each.turns]


CHAT = {"gen_ai.operation.name": "chat"}
OPENING = [("gen_ai.system.message", {"content": "Help."}), ("gen_ai.user.message", {"content": ASKED})]
OLDER_LOGS = [
    logs(1, *OPENING),
    spans(span(1, CHAT)),
    logs(1, ("gen_ai.choice", {"index": 0, "message": {"tool_calls": [CALL]}})),
    logs(2, *OPENING, ("gen_ai.assistant.message", {"tool_calls": [CALL]})),
    logs(2, ("gen_ai.tool.message", {"id": "call_7", "content": "Depot 0"})),
    logs(2, *(("gen_ai.choice", {"index": n, "message": {"content": text}}) for n, text in enumerate((SAID, "No.")))),
    spans(span(2, CHAT)),
    {"resourceMetrics": []},
]
USE = json.dumps([{"toolUse": {"toolUseId": "call_7", "name": "track", "input": {"order": 7}}}])
RESULT = json.dumps([{"toolResult": {"toolUseId": "call_7", "content": [{"text": "Depot 0"}]}}])
BLOCKS = [OPENING[0], ("gen_ai.user.message", {"content": json.dumps([{"text": ASKED}])})]
RESENT = [*BLOCKS, ("gen_ai.assistant.message", {"content": USE}), ("gen_ai.tool.message", {"content": RESULT})]
SPAN_EVENTS = spans(
    span(1, CHAT, [*BLOCKS, ("gen_ai.choice", {"message": USE})]),
    span(2, CHAT, [*RESENT, ("gen_ai.choice", {"message": json.dumps([{"text": SAID}])})]),
)


def flat(prefix, *objects):
    return {f"{prefix}.{n}.{key}": value for n, each in enumerate(objects) for key, value in each.items()}


PROMPTS = [{"role": "system", "content": "Help."}, {"role": "user", "content": ASKED}]
FLAT_CALL = {"role": "assistant"} | flat("tool_calls", {"id": "call_7"} | CALL["function"])
FLAT_RESULT = {"role": "tool", "tool_call_id": "call_7", "content": "Depot 0"}
OPENLLMETRY = spans(
    span(1, {"llm.request.type": "embedding"} | flat("gen_ai.prompt", {"content": "order 7"})),
    span(2, {"llm.request.type": "chat"} | flat("gen_ai.prompt", *PROMPTS) | flat("gen_ai.completion", FLAT_CALL)),
    span(
        3,
        {"llm.request.type": "chat"}
        | flat("gen_ai.prompt", *PROMPTS, FLAT_CALL, FLAT_RESULT)
        | flat("gen_ai.completion", {"content": SAID}),
    ),
)
PARTS = {
    "gen_ai.system_instructions": [{"type": "text", "content": "Help."}],
    "gen_ai.input.messages": [{"role": "user", "parts": [{"type": "text", "content": ASKED}]}],
    "gen_ai.output.messages": [
        {"role": "assistant", "parts": [{"type": "tool_call", "id": "call_7"} | CALL["function"]]}
    ],
}
ANSWERING = (
    {"openinference.span.kind": "LLM"}
    | flat("llm.input_messages", *({f"message.{key}": value for key, value in each.items()} for each in PROMPTS))
    | flat("llm.output_messages", {"message.role": "assistant", "message.content": SAID})
)
BOTH_CONVENTIONS = spans(
    span(1, CHAT, [("gen_ai.client.inference.operation.details", PARTS)]),
    span(
        2, {"openinference.span.kind": "TOOL", "input.value": '{"order": 7}', "output.value": "Depot 0"}, name="track"
    ),
    span(3, {"db.system": "postgresql"}),
    span(
        4, ANSWERING | {"llm.input_messages.2.message.role": "tool", "llm.input_messages.2.message.content": "Depot 0"}
    ),
)


@pytest.mark.parametrize(
    "documents",
    [OLDER_LOGS, [SPAN_EVENTS], [OPENLLMETRY], [BOTH_CONVENTIONS]],
    ids=["older logs", "span events", "openllmetry", "both conventions"],
)
def test_each_placement_gives_the_same_turn(tmp_path, documents):
    (turn,) = turns_in(tmp_path, *documents)
    assert (turn.system, turn.before) == ("Help.", [{"role": "user", "content": ASKED}])
    assert [(c.name, c.arguments, c.result) for c in turn.reply.tool_calls] == [("track", {"order": 7}, "Depot 0")]
    assert [message["content"] for message in turn.reply.messages] == [None, "Depot 0", SAID]


def test_ratings_reach_their_turn_from_every_scope_and_from_a_later_span(tmp_path):
    def rating(prefix, name, **fields):
        noun = prefix.rpartition(".")[2].removesuffix("s")
        return flat(prefix, {f"{noun}.{key}": value for key, value in ({"name": name} | fields).items()})

    def in_base64(text):
        return base64.b64encode(bytes.fromhex(text)).decode()

    link = {"traceId": in_base64(TRACE), "spanId": in_base64(f"{1:016x}")}
    event = ("gen_ai.evaluation.result", {"gen_ai.evaluation.name": "event", "gen_ai.evaluation.score.label": "good"})
    later = {"openinference.span.kind": "EVALUATOR"} | rating(
        "trace.evaluations", "later", score=0, explanation="Rude."
    )
    (turn,) = turns_in(
        tmp_path,
        spans(span(1, ANSWERING | {"session.id": "s"} | rating("annotations", "inline", label="up"))),
        spans(span(2, later, [event], traceId="ef" * 16, links=[link])),
        spans(span(3, {"session.id": "s"} | rating("session.annotations", "model", score=1, annotator_kind="LLM"))),
    )
    assert {each.name: (each.value, each.comment, each.is_automatic) for each in turn.ratings} == {
        "inline": ("up", "", False),
        "event": ("good", "", False),
        "later": (0, "Rude.", False),
        "model": (1, "", True),
    }


def test_hidden_content_is_not_taken_for_a_message(tmp_path):
    hidden = {"openinference.span.kind": "LLM", "input.value": "__REDACTED__", "output.value": "__REDACTED__"}
    with pytest.raises(BadInput, match=r"no message content.*OPENINFERENCE_HIDE_INPUTS"):
        turns_in(tmp_path, spans(span(1, hidden)))


def test_a_damaged_span_is_named_by_its_line_and_not_quoted(tmp_path):
    with pytest.raises(BadInput, match=r"line 2 of traces\.jsonl does not have the shape of OpenTelemetry") as raised:
        turns_in(tmp_path, spans(span(1, ANSWERING)), spans(span(2, CHAT, startTimeUnixNano="hunter22")))
    assert "hunter22" not in str(raised.value)


def test_a_tool_keeps_the_parameters_that_only_one_span_of_the_call_has(tmp_path):
    request = {"config": {"tools": [{"function_declarations": [shop.TOOL]}]}, "contents": PROMPTS}
    outer = {"gen_ai.request.model": "m", "gcp.vertex.agent.llm_request": json.dumps(request)}
    outer["gcp.vertex.agent.llm_response"] = json.dumps({"content": {"role": "model", "parts": [{"text": SAID}]}})
    inner = ANSWERING | {"gen_ai.tool.definitions": json.dumps([shop.TOOL | {"parameters": None}])}
    (turn,) = turns_in(tmp_path, spans(span(1, outer), span(2, inner, parentSpanId=f"{1:016x}")))
    assert turn.reply.tools == [shop.TOOL]


def test_a_sub_agent_beside_its_tool_is_not_taken_for_the_agent(tmp_path):
    def call(number, request, reply, tool):
        lists = {"input.messages": request, "output.messages": [reply], "tool.definitions": [{"name": tool}]}
        return span(number, CHAT | {f"gen_ai.{name}": json.dumps(value) for name, value in lists.items()})

    asks, found = {"role": "assistant", "tool_calls": [CALL]}, "After a long search, I found it in Depot 0."
    delegated = [{"role": "system", "content": "Search."}, {"role": "user", "content": "Find 7."}]
    result = {"role": "tool", "tool_call_id": "call_7", "content": found}
    calls = [
        call(1, PROMPTS, asks, "track"),
        call(2, delegated, {"role": "assistant", "content": found}, "search"),
        call(3, [*PROMPTS, asks, result], {"role": "assistant", "content": SAID}, "track"),
    ]
    assert [turn.reply.messages[-1]["content"] for turn in turns_in(tmp_path, spans(*calls))] == [SAID]
