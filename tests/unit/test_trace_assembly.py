"""From spans to conversations and turns, which is the same for every format."""

import random

import pytest

from hyperagents_domains.traces import assembly
from hyperagents_domains.traces import export as export_module
from hyperagents_domains.traces.assembly import REPEATED, SIDE_CALLS, TOO_DEEP, UNATTACHED
from support.exports import (
    ORDER_TOOL,
    agent,
    calls,
    langfuse_score,
    observation,
    outline,
    ratings_of,
    read,
    result,
    system,
    user,
    write_lines,
)

PROMPT = system("You help the customers of a shop.")
QUESTION, ANSWER = "Where is my order A1?", "It left the warehouse today."
HELLO = [user("hi"), agent("Hello! How can I help?")]


@pytest.fixture
def reading(tmp_path):
    return lambda *lines: read(write_lines(tmp_path / "traces.jsonl", lines))


def request_log(*messages, **fields):
    *request, reply = messages
    return {"request": {"messages": request}, "response": {"choices": [{"message": reply}]}} | fields


@pytest.mark.parametrize("source", ["next request", "tool span", "only the result is resent"])
def test_a_turn_has_its_tool_calls_with_their_results(reading, source):
    asking, call = [PROMPT, user(QUESTION)], calls("order", {"id": "A1"})
    resent = {"next request": [*asking, call, result('{"sent": true}')], "tool span": [*asking, call]}
    lines = [observation("first", {"messages": asking, "tools": [ORDER_TOOL]}, call)]
    if source == "tool span":
        lines.append(observation("order", {"id": "A1"}, {"sent": True}, "TOOL"))
    lines.append(observation("second", resent.get(source, [result('{"sent": true}')]), agent(ANSWER)))
    [recording], export = reading(*lines)
    [turn] = recording.turns
    assert (turn.system, turn.before, turn.reply.tools) == (PROMPT["content"], [user(QUESTION)], [ORDER_TOOL])
    assert turn.reply.messages == [call, result('{"sent": true}'), agent(ANSWER)]
    assert [(c.name, c.arguments, c.result) for c in turn.reply.tool_calls] == [("order", {"id": "A1"}, {"sent": True})]
    assert not export.skipped


def test_calls_with_no_ids_get_their_own_results_and_errors(reading):
    first, second = calls("order", {"id": "A1"}, ""), calls("order", {"id": "B2"}, "")
    both = first | {"tool_calls": first["tool_calls"] + second["tool_calls"]}
    [recording], _ = reading(
        observation("ask", [user(QUESTION)], both),
        observation("b", {"id": "B2"}, None, "TOOL", level="ERROR", statusMessage="No such order") | {"name": "order"},
        observation("order", {"id": "A1"}, "sent", "TOOL"),
    )
    reply = recording.turns[0].reply
    assert [(call.result, call.is_error) for call in reply.tool_calls] == [("sent", False), ("No such order", True)]
    assert [message.get("tool_call_id") for message in reply.messages] == [None, "call_0_1", "call_0_2"]


@pytest.mark.parametrize("parent", ["outer", None])
def test_two_spans_of_one_call_count_once(reading, parent):
    recordings, export = reading(
        observation("outer", {"messages": [PROMPT, user(QUESTION)], "tools": [ORDER_TOOL]}, ANSWER),
        observation("inner", [user(QUESTION)], ANSWER, parent=parent),
        langfuse_score(1, observationId="outer"),
    )
    [turn] = recordings[0].turns
    assert (turn.system, turn.reply.tools, ratings_of(turn)) == (PROMPT["content"], [ORDER_TOOL], [("thumbs", 1)])
    assert not export.skipped


@pytest.mark.parametrize("has_root", [True, False])
@pytest.mark.parametrize(
    ("place", "request_", "reply"),
    [
        (0, [system("Is this message safe?"), user(QUESTION)], "safe"),
        (0, [user(f"Route this: {QUESTION}")], '{"team": "orders", "reason": "The customer asks about an order."}'),
        (1, [system("You write titles."), user(f"Title for: {QUESTION}")], "A question on where the order A1 is now"),
        (1, [system("You grade."), user(f"{QUESTION}\n{ANSWER}")], "The reply is helpful, polite and to the point."),
        (1, [system("You grade."), user(QUESTION), agent(ANSWER)], "The reply is helpful, polite and to the point."),
    ],
)
def test_a_side_call_is_not_the_turn_and_keeps_its_ratings(reading, has_root, place, request_, reply):
    steps = [("main", [PROMPT, user(QUESTION)], ANSWER)]
    steps.insert(place, ("side", request_, reply))
    root = [observation("root", QUESTION, ANSWER, "SPAN")] if has_root else []
    spans = [observation(*step, parent="root") for step in steps]
    recordings, export = reading(*root, *spans, langfuse_score(0, observationId="side"))
    assert outline(recordings) == [[(QUESTION, ANSWER)]]
    assert (recordings[0].turns[0].system, recordings[0].turns[0].ratings) == (PROMPT["content"], [])
    assert export.skipped == {SIDE_CALLS: 1, UNATTACHED: 1}


def test_a_sub_agent_and_a_guardrail_are_not_the_turn(reading):
    call, long = calls("research", {}), "A long report on everything. " * 9
    [recording], _ = reading(
        observation("check", type="GUARDRAIL"),
        observation("checking", [user(QUESTION)], long, parent="check"),
        observation("main", [PROMPT, user(QUESTION)], call),
        observation("research", {}, "Sent.", "TOOL"),
        observation("sub", [user("Look up A1")], calls("order", {}, "c2"), parent="research"),
        observation("order", {}, "sent", "TOOL", parent="research"),
        observation("last", [PROMPT, user(QUESTION), call, result("Sent.")], ANSWER),
    )
    assert [turn.reply.messages for turn in recording.turns] == [[call, result("Sent."), agent(ANSWER)]]


def test_a_check_is_not_the_turn_when_the_agents_own_call_failed(reading):
    recordings, export = reading(
        observation("check", [system("Is it safe?"), user(QUESTION)], "safe"),
        observation("main", [PROMPT, user(QUESTION)], None, level="ERROR"),
        observation("failed", [PROMPT, user(QUESTION)], None, trace="t2", level="ERROR"),
        observation("retry", [PROMPT, user(QUESTION)], ANSWER, trace="t2"),
    )
    assert (outline(recordings), export.skipped) == ([[(QUESTION, ANSWER)]], {"traces in which the agent failed": 1})


def test_the_next_turns_history_shows_which_reply_the_user_saw(reading):
    recordings, _ = reading(
        observation("check", [system("Is it safe?"), user(QUESTION)], "It breaks none of the rules."),
        observation("main", [PROMPT, user(QUESTION)], "Sent."),
        observation("next", [PROMPT, user(QUESTION), agent("Sent."), user("Thanks")], "Bye", trace="t2"),
    )
    assert outline(recordings) == [[(QUESTION, "Sent."), ("Thanks", "Bye")]]


def test_a_title_with_a_trace_of_its_own_does_not_take_the_sessions_rating(reading):
    [recording], _ = reading(
        observation("main", [PROMPT, user(QUESTION)], ANSWER, sessionId="s"),
        observation("title", [user(f"Give a title: {QUESTION}")], "Order A1", trace="t2", sessionId="s"),
        langfuse_score(1, sessionId="s"),
    )
    assert [ratings_of(turn) for turn in recording.turns] == [[("thumbs", 1)]]


def test_a_trace_with_content_only_on_its_root(reading):
    [recording], _ = reading(
        observation("root", {"question": QUESTION, "locale": "en"}, {"answer": ANSWER}, "SPAN"),
        observation("guardrail", [system("Is it safe?"), user(QUESTION)], "yes", parent="root"),
        observation("model", parent="root"),
        observation("order", {"id": "A1"}, "sent", "TOOL", parent="root"),
    )
    assert outline([recording]) == [[(QUESTION, ANSWER)]]
    assert [(call.name, call.result) for call in recording.turns[0].reply.tool_calls] == [("order", "sent")]


def test_a_short_answer_that_the_application_wraps_is_the_turn(reading):
    [recording], _ = reading(
        observation("root", QUESTION, "This ticket goes to the team for shipping.", "SPAN"),
        observation("model", [PROMPT, user(QUESTION)], "shipping", parent="root"),
    )
    assert outline([recording]) == [[(QUESTION, "shipping")]]


@pytest.mark.parametrize("resent", [0, 2, 99])
@pytest.mark.parametrize("in_one_trace", [False, True])
def test_a_turn_has_the_whole_history_however_much_was_resent(reading, resent, in_one_trace):
    said = [message for n in range(4) for message in (user(f"Question {n}"), agent(f"Answer {n}"))]
    lines = [
        observation(f"g{n}", [PROMPT, *said[max(0, n - resent) : n + 1]], said[n + 1], sessionId="s")
        | {"traceId": "t" if in_one_trace else f"t{n}"}
        for n in range(0, 8, 2)
    ]
    [recording], _ = reading(*reversed(lines))
    assert (recording.id, recording.started) == ("s", lines[0]["startTime"])
    assert [turn.before for turn in recording.turns] == [said[: n + 1] for n in range(0, 8, 2)]


def test_a_restored_history_is_bounded_and_is_one_that_providers_accept(reading, monkeypatch):
    monkeypatch.setattr(assembly, "MAX_RESTORED", 10)
    lines = []
    for n in range(5):
        lines.append(observation(f"r{n}", f"Q{n}", f"A{n}", "SPAN", trace=f"t{n}", sessionId="s"))
        lines.append(observation("order", {}, "sent", "TOOL", trace=f"t{n}", parent=f"r{n}"))
    before = reading(*lines)[0][0].turns[-1].before
    assert [message["content"] for message in before] == ["Q2", None, "sent", "A2", "Q3", None, "sent", "A3", "Q4"]
    assert before[2]["tool_call_id"] == before[1]["tool_calls"][0]["id"] != before[6]["tool_call_id"]


def test_a_reply_that_was_asked_for_again_is_not_in_the_history(reading):
    lines = [observation(f"g{n}", [user(QUESTION)], f"Try {n}", trace=f"t{n}", sessionId="s") for n in range(2)]
    [recording], _ = reading(*lines)
    assert [turn.before for turn in recording.turns] == [[user(QUESTION)]] * 2


def test_ratings_attach_by_span_response_trace_and_session(reading):
    response = {"id": "chatcmpl-1", "model": "m", "choices": [{"message": agent("One")}]}
    [recording], export = reading(
        langfuse_score(4, "session", sessionId="s"),
        observation("g1", [user("First")], response, sessionId="s"),
        observation("g2", [user("Second")], "Two", trace="t2", sessionId="s"),
        langfuse_score(1, "span", traceId="t1", observationId="g1"),
        langfuse_score(2, "response", observationId="chatcmpl-1"),
        langfuse_score(3, "trace", traceId="t2"),
        langfuse_score(5, "lost", traceId="elsewhere"),
    )
    assert [ratings_of(turn) for turn in recording.turns] == [
        [("span", 1), ("response", 2)],
        [("session", 4), ("trace", 3)],
    ]
    assert export.skipped == {UNATTACHED: 1}


def test_growing_requests_are_joined_but_people_who_open_alike_are_not(reading):
    call = calls("order", {})
    recordings, _ = reading(
        request_log(*HELLO, timestamp=1),
        request_log(*HELLO, timestamp=2),
        request_log(*HELLO, user(QUESTION), call, timestamp=3),
        request_log(*HELLO, user("Refund me"), agent("Done"), timestamp=4),
        request_log(*HELLO, user(QUESTION), call, result("sent"), agent(ANSWER), timestamp=5),
        request_log(*HELLO, user("A third person"), agent("Welcome"), timestamp=6),
        request_log(*HELLO, user(QUESTION), agent(ANSWER), user("Thanks"), agent("Bye"), timestamp=7),
    )
    assert [[question for question, _ in turns] for turns in outline(recordings)] == [
        ["hi", "Refund me"],
        ["hi", QUESTION, "Thanks"],
        ["A third person"],
    ]
    assert recordings[1].turns[1].reply.tool_calls[0].result == "sent"


def test_lines_are_joined_only_for_the_same_user(reading):
    recordings, _ = reading(
        request_log(*HELLO, user_id="ann", timestamp=1),
        request_log(*HELLO, user_id="bob", timestamp=2),
        request_log(*HELLO, user(QUESTION), agent(ANSWER), user_id="ann", timestamp=3),
    )
    assert [len(recording.turns) for recording in recordings] == [2, 1]


def test_branches_of_a_distinctive_history_stay_together(reading):
    opening = [
        user("I ordered a blue kettle on Monday, under the name Okafor, and have heard nothing since."),
        agent("Oh"),
    ]
    recordings, _ = reading(
        *(request_log(*opening, *rest) for rest in ([], [user("A"), agent("1")], [user("B"), agent("2")]))
    )
    assert [len(recording.turns) for recording in recordings] == [3]


def test_growing_transcripts_with_no_times_give_each_turn_once_in_any_order(reading):
    said = [*HELLO, user(QUESTION), agent(ANSWER), user("Thanks"), agent("Bye")]
    lines = [{"messages": said[:end], "stars": end} for end in (6, 2, 4)]
    [recording], _ = reading(*lines)
    assert [ratings_of(turn) for turn in recording.turns] == [[("stars", 2)], [("stars", 4)], [("stars", 6)]]


def test_overlapping_exports_count_once_and_keep_their_ids(reading):
    line = {"messages": HELLO, "timestamp": 1}
    [alone], _ = reading(line)
    [recording], export = reading(line, line | {"thumbs": "up"}, line | {"thumbs": "up"})
    assert recording.id == alone.id
    assert ([ratings_of(turn) for turn in recording.turns], export.skipped) == ([[("thumbs", "up")]], {REPEATED: 2})


def test_what_cannot_be_used_is_counted_by_reason(reading):
    deep = {}
    for _ in range(110):
        deep = {"in": deep}
    recordings, export = reading(
        observation("good", [user(QUESTION)], ANSWER),
        observation("failed", [user(QUESTION)], None, trace="t2", level="ERROR"),
        observation("empty", trace="t3"),
        observation("unanswered", [user(QUESTION)], trace="t4"),
        observation("unasked", [PROMPT], "Good morning", trace="t5"),
        observation("deep", [user(QUESTION)], calls("order", deep), trace="t6"),
        observation("loop", [user(QUESTION)], trace="t7", parent="loop", type="SPAN"),
        {"note": "exported on Monday"},
    )
    assert len(recordings) == 1
    assert export.skipped == {
        "traces in which the agent failed": 1,
        "traces with no message content": 1,
        "traces with no reply of the agent's": 2,
        "replies to no message of the user's": 1,
        "records that are neither traces nor scores": 1,
        TOO_DEEP: 1,
    }


def test_conversations_do_not_depend_on_line_order_pages_or_batches(reading, monkeypatch):
    lines = [
        observation(f"g{n}-{turn}", [user(f"Q{n}-{turn}")], f"A{n}-{turn}", trace=f"t{n}-{turn}", sessionId=f"s{n}")
        for n in range(30)
        for turn in range(3)
    ] + [langfuse_score(n, sessionId=f"s{n}") for n in range(30)]
    expected = {recording.id: recording.turns for recording in reading(*lines)[0]}
    assert [ratings_of(turns[2]) for turns in expected.values()] == [[("thumbs", n)] for n in range(30)]
    random.Random(0).shuffle(lines)
    monkeypatch.setattr(export_module, "BATCH_BYTES", 10_000)
    recordings, _ = reading(*({"data": lines[start : start + 7]} for start in range(0, len(lines), 7)))
    assert {recording.id: recording.turns for recording in recordings} == expected
    assert [recording.position for recording in recordings] == list(range(30))
