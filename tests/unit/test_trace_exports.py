"""The readers of Langfuse, LangSmith and OpenAI chat."""

import gzip
import json

import pytest

from hyperagents.domain import BadInput
from hyperagents_domains.traces import export as export_module
from hyperagents_domains.traces.export import format_of, is_fine_tuning_file
from hyperagents_domains.traces.formats.messages import model_reply_in, request_in
from support.exports import (
    ANSWER,
    CHAT,
    ORDER_TOOL,
    QUESTION,
    agent,
    as_csv,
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

A1 = {"id": "A1"}
TOOL_USE = [system("Help."), user("Hi"), calls("order", A1), result("sent")]


def langchain(kind, **fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", "messages", kind], "kwargs": fields}


@pytest.mark.parametrize(
    "body",
    [
        json.dumps({"messages": TOOL_USE}),
        {
            "instructions": "Help.",
            "input": [
                {"role": "user", "content": [{"type": "input_text", "text": "Hi"}]},
                {"type": "reasoning", "summary": []},
                {"type": "function_call", "id": "fc", "call_id": "c1", "name": "order", "arguments": json.dumps(A1)},
                {"type": "function_call_output", "call_id": "c1", "output": "sent"},
            ],
        },
        {
            "system": [{"type": "text", "text": "Help."}],
            "messages": [
                user("Hi"),
                agent(
                    [
                        {"type": "thinking", "thinking": "Hm"},
                        {"type": "tool_use", "id": "c1", "name": "order", "input": A1},
                    ]
                ),
                user([{"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": "sent"}]}]),
            ],
        },
        [
            [
                langchain("SystemMessage", content="Help."),
                {"type": "human", "data": {"content": "Hi"}},
                langchain("AIMessage", content="", tool_calls=[{"name": "order", "args": A1, "id": "c1"}]),
                {"type": "tool", "content": "sent", "tool_call_id": "c1", "id": "another"},
            ]
        ],
        {
            "config": {"system_instruction": {"parts": [{"text": "Help."}]}},
            "contents": [
                {"role": "user", "parts": [{"text": "Hi"}]},
                {"role": "model", "parts": [{"functionCall": {"id": "c1", "name": "order", "args": A1}}]},
                {"role": "user", "parts": [{"functionResponse": {"id": "c1", "name": "order", "response": "sent"}}]},
            ],
        },
    ],
    ids=["chat", "responses", "anthropic", "langchain", "gemini"],
)
def test_every_shape_of_request_gives_the_same_messages(body):
    assert request_in(body) == TOOL_USE


@pytest.mark.parametrize(
    "answer",
    [
        '{"answer": "no", "reason": "late"}',
        '["a", "b"]',
        '[{"type": "invoice"}]',
        '[{"role": "cook", "text": "Al"}]',
        "42",
    ],
)
def test_a_models_structured_answer_stays_whole(answer):
    assert model_reply_in(answer) == [agent(answer)]


def test_a_fine_tuning_line_has_a_turn_for_each_reply_that_has_weight(tmp_path):
    example = [user("An example"), agent("Not to be learned") | {"weight": 0}]
    messages = [system("Help."), *example, *TOOL_USE[1:], agent("Sent.") | {"thumbs": "down"}, *CHAT, user("Bye")]
    line = {"messages": messages, "tools": [{"type": "function", "function": ORDER_TOOL}]}
    [recording], export = read(write_lines(tmp_path / "chats.jsonl", [line]))
    assert (export.format, outline([recording])) == ("OpenAI chat", [[("Hi", "Sent."), (QUESTION, ANSWER)]])
    first, second = recording.turns
    assert (first.reply.tool_calls[0].result, first.reply.tools) == ("sent", [ORDER_TOOL])
    assert (ratings_of(first), ratings_of(second), len(second.before)) == ([("thumbs", "down")], [], 7)


@pytest.mark.parametrize(
    "fields",
    [
        {"thumbs": "down", "comment": "Wrong order.", "correction": "It is late."},
        {"feedback": {"thumbs": "down", "comment": "Wrong order.", "correction": agent("It is late.")}},
        {"metadata": {"thumbs": "down", "comment": "Wrong order."}, "correction": "It is late."},
    ],
)
def test_a_teams_own_fields_are_ratings(tmp_path, fields):
    line = {"messages": CHAT, "conversation_id": 7, "timestamp": "2026-01-01T01:00:00+01:00", "model": "m"} | fields
    [recording], _ = read(write_lines(tmp_path / "log.jsonl", [line]))
    assert (recording.id, recording.started, recording.turns[0].model) == ("7", 1767225600, "m")
    [rating] = recording.turns[0].ratings
    assert (rating.name, rating.value, rating.comment, rating.correction) == (
        "thumbs",
        "down",
        "Wrong order.",
        "It is late.",
    )


def test_responses_that_follow_one_another_are_one_conversation(tmp_path):
    def line(number, text, **more):
        output = [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": f"A{number}"}]}]
        return {"request": {"model": "m", "input": text, **more}, "response": {"id": f"r{number}", "output": output}}

    lines = [line(1, "Q1"), line(2, "Q2"), line(3, "Q3", previous_response_id="r1")]
    recordings, _ = read(write_lines(tmp_path / "log.jsonl", lines))
    assert outline(recordings) == [[("Q1", "A1"), ("Q3", "A3")], [("Q2", "A2")]]
    assert recordings[0].turns[1].before == [user("Q1"), agent("A1"), user("Q3")]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"messages": CHAT}, "OpenAI chat"),
        ({"messages": CHAT, "thumbs": "up"}, "OpenAI chat"),
        ({"messages": CHAT[:1], "response": ANSWER, "timestamp": 1}, "OpenAI chat"),
        ({"messages": CHAT, "label": "good", "timestamp": 1}, None),
        ({"messages": CHAT, "topic": "orders"}, None),
        ({"messages": CHAT[:1], "topic": "orders", "timestamp": 1}, None),
        ({"messages": CHAT[:1], "response": ANSWER}, None),
        ({"messages": CHAT[:1], "topic": "orders", "date": "01/02/2026"}, None),
        ({"messages": [{"role": "customer", "content": "Hi"}], "topic": "orders"}, None),
        ({"request": {"messages": CHAT[:1]}, "response": {"choices": [{"message": CHAT[1]}]}}, "OpenAI chat"),
        ({"messages": ["a", "b"], "rating": 3}, None),
        ({"request": "Refund", "response": "No", "model": "m"}, None),
        ({"id": 1, "timestamp": 1, "session_id": "s", "input": "a", "output": "b", "tags": "x"}, None),
        ({"id": 1, "trace_id": "t", "type": "bug", "name": "a", "value": 1}, None),
        ({"key": "a", "value": "b", "comment": "c", "data": [{"id": 1}]}, None),
    ],
)
def test_a_table_is_not_taken_for_traces(tmp_path, row, expected):
    path = write_lines(tmp_path / "data.jsonl", [row] * 3)
    assert format_of(path) == expected
    assert is_fine_tuning_file(path) == (list(row) == ["messages"])


@pytest.mark.parametrize("content", [b"", b"\0\xff\xfe" * 9, b"\x1f\x8bno", b"[" * 9999, b'a,b\n"1', b"PAR1\x80", None])
def test_recognizing_never_raises(tmp_path, content):
    if content is not None:
        (tmp_path / "data.jsonl").write_bytes(content)
    assert format_of(tmp_path / "data.jsonl") is None


def test_langfuses_blob_export_is_a_folder_of_zipped_files(tmp_path):
    time, ids = "2026-01-01 00:00:00.000000", {"project_id": "p", "trace_id": "t"}
    trace = {"id": "t", "timestamp": time, "project_id": "p", "session_id": "s", "bookmarked": False, "input": None}
    call = {"id": "g", "type": "GENERATION", "start_time": time, "input": json.dumps(CHAT[:1]), "output": ANSWER}
    scores = [
        {"name": "thumbs", "value": 0, "data_type": "BOOLEAN", "string_value": "False", "source": "API"},
        {"name": "tone", "value": 0, "data_type": "CATEGORICAL", "string_value": "rude", "source": "EVAL"},
    ]
    for kind, rows in {"traces": [trace], "observations": [call | ids], "scores": [s | ids for s in scores]}.items():
        (tmp_path / kind).mkdir()
        (tmp_path / kind / "2026-01-01.csv.gz").write_bytes(gzip.compress(as_csv(rows).encode()))
    [recording], export = read(tmp_path)
    assert (format_of(tmp_path), recording.id, outline([recording])) == ("Langfuse", "s", [[(QUESTION, ANSWER)]])
    ratings = [(each.name, each.value, each.is_automatic) for each in recording.turns[0].ratings]
    assert ratings == [("thumbs", False, False), ("tone", "rude", True)]
    assert export.origins[1] == "scores/2026-01-01.csv.gz: 0 spans or lines, 2 ratings"


@pytest.mark.parametrize("write", [as_csv, json.dumps])
def test_langfuses_table_of_traces_has_a_column_for_each_score(tmp_path, write):
    row = {"id": "t", "timestamp": "2026-01-01T00:00:00.000Z", "sessionId": None, "bookmarked": False, "public": False}
    row |= {"tags": ["prod"], "input": QUESTION, "output": ANSWER, "comments": [], "thumbs": [0], "tone": None}
    (tmp_path / "export").write_text(write([row]))
    [recording], _ = read(tmp_path / "export")
    assert (outline([recording]), ratings_of(recording.turns[0])) == ([[(QUESTION, ANSWER)]], [("thumbs", 0)])


def test_langfuses_api_pages_with_a_correction(tmp_path):
    subject = {"subject": {"kind": "observation", "id": "g", "traceId": "t1"}}
    scores = [langfuse_score(True, kind="BOOLEAN"), langfuse_score("It is late.", "output", "CORRECTION")]
    pages = [[observation("g", json.dumps(CHAT[:1]), json.dumps(CHAT[1]))], [each | subject for each in scores], []]
    [recording], _ = read(write_lines(tmp_path / "pages.json", [{"data": page, "meta": {}} for page in pages]))
    assert [(each.value, each.correction) for each in recording.turns[0].ratings] == [
        (True, None),
        (None, "It is late."),
    ]


def test_langsmith_runs_with_children_threads_and_feedback(tmp_path):
    def run(number, thread, **fields):
        child = {
            "id": f"llm{number}",
            "run_type": "llm",
            "inputs": {"messages": [[langchain("HumanMessage", content="Q")]]},
        }
        child["outputs"] = {"generations": [[{"text": "", "message": langchain("AIMessage", content=f"A{number}")}]]}
        root = {"id": f"r{number}", "trace_id": f"r{number}", "run_type": "chain", "session_id": "the project"}
        return root | {"extra": {"metadata": {"thread_id": thread}}, "child_runs": [child]} | fields

    feedback = {"run_id": "r1", "key": "thumbs", "score": 0, "comment": "Late.", "correction": {"output": "Better"}}
    statistics = {"thumbs": {"n": 1, "avg": 0}, "tone": {"n": 1, "avg": None, "values": {"rude": 1}}}
    judged = {"run_id": "llm3", "key": "correct", "score": True, "feedback_source": {"type": "model"}}
    lines = [run(1, "a", feedback_stats=statistics), run(2, "a"), run(3, "b"), feedback, judged]
    (first, second), export = read(write_lines(tmp_path / "runs.jsonl", lines))
    assert (export.format, outline([first, second])) == ("LangSmith", [[("Q", "A1"), ("Q", "A2")], [("Q", "A3")]])
    ratings = [(each.name, each.value, each.comment, each.correction) for each in first.turns[0].ratings]
    assert ratings == [("tone", "rude", "", None), ("thumbs", 0, "Late.", "Better")]
    assert second.turns[0].ratings[0].is_automatic


def test_langsmith_posts_and_patches_with_no_trace_ids_or_threads(tmp_path):
    def post(name, kind, inputs, parent=None):
        return {
            "operation": "post",
            "id": name,
            "name": name,
            "run_type": kind,
            "inputs": inputs,
            "parent_run_id": parent,
        }

    def patch(name, **fields):
        return {"operation": "patch", "id": name, "end_time": "2026-01-01T00:00:00"} | fields

    lines = [
        post("one", "chain", {"messages": CHAT[:1]}),
        post("order", "tool", A1, "one"),
        post("two", "llm", {"messages": [*CHAT, user("Thanks")]}),
        patch("order", error="No such order", outputs={}),
        patch("one", outputs={"messages": CHAT}),
        patch("two", outputs={"choices": [{"message": agent("Bye")}]}),
    ]
    [recording], _ = read(write_lines(tmp_path / "runs.jsonl", lines))
    assert outline([recording]) == [[(QUESTION, ANSWER), ("Thanks", "Bye")]]
    [call] = recording.turns[0].reply.tool_calls
    assert (call.name, call.arguments, call.result, call.is_error) == ("order", A1, "No such order", True)


def as_langfuse(name, messages):
    return observation(name, messages, ANSWER, trace=name)


def as_langsmith(name, messages):
    run = {"id": name, "trace_id": name, "run_type": "llm"}
    return run | {"inputs": {"messages": [messages]}, "outputs": agent(ANSWER)}


@pytest.mark.parametrize("record", [as_langfuse, as_langsmith])
@pytest.mark.parametrize(
    "odd",
    [
        {"role": "boss", "content": "No refunds."},
        ["boss", "No refunds."],
        langchain("ChatMessage", role="boss", content="No."),
    ],
)
def test_a_turn_with_an_unknown_role_is_skipped_and_counted(tmp_path, record, odd):
    lines = [record("a", [system("Help."), odd, user("Hi")]), record("b", [langchain("ChatMessage", **user(QUESTION))])]
    recordings, export = read(write_lines(tmp_path / "traces.jsonl", lines))
    assert (outline(recordings), export.skipped) == ([[(QUESTION, ANSWER)]], {export_module.ODD_ROLE: 1})
    with pytest.raises(BadInput, match=r"only 1 turns with a message whose role .*; rename those roles"):
        read(write_lines(tmp_path / "traces.jsonl", lines[:1]))


LOG = "Hi,Hello.,s1,1\nAnd?,No.,s1,0\n"
HEADER = "question,response,session_id,thumbs\n"


@pytest.mark.parametrize(
    "content",
    [
        "Question,Response,Session ID,thumbs\n" + LOG,
        "question,answer,session_id,thumbs\n" + LOG,
        (HEADER + LOG).replace("\n", "\r"),
        ("Chats in March,,,\n,,,\n" + HEADER + LOG).replace(",", ";"),
        "# exported on 1 May, by Ann\n" + HEADER + LOG,
        "#," + HEADER + ",Hi,Hello.,s1,1\n,And?,No.,s1,0\n",
    ],
)
def test_a_flat_log_from_a_spreadsheet_is_not_taken_for_a_table_of_right_answers(tmp_path, content):
    (path := tmp_path / "log.csv").write_bytes(content.encode())
    [recording], _ = read(path)
    assert (format_of(path), recording.id) == ("OpenAI chat", "s1")
    assert outline([recording]) == [[("Hi", "Hello."), ("And?", "No.")]]
    assert list(map(ratings_of, recording.turns)) == [[("thumbs", 1)], [("thumbs", 0)]]


@pytest.mark.parametrize(
    "header", ["Question,Answer,Topic,Votes", "Question,Response,Answer,Thumbs", "input,output,operating_system,level"]
)
def test_a_table_with_right_answers_is_no_log(tmp_path, header):
    (tmp_path / "rows.csv").write_text(f"{header}\n{LOG}")
    assert format_of(tmp_path / "rows.csv") is None
