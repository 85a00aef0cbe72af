"""Tool calls in a stream stay separate, however the provider interleaves their pieces."""

import json

import pytest

from support.protocols import PATHS
from support.strict.chat import completion
from support.strict.clients import blocks_from, events_of, saying
from support.strict.server import Reply


def piece(index, arguments, id=None):
    begun = {"id": id, "type": "function"} if id else {}
    return {"index": index, "function": {"arguments": arguments} | ({"name": "bash"} if id else {})} | begun


A, B = [piece(0, "", "a"), piece(0, '{"command": '), piece(0, '"one"}')], [piece(1, "", "b"), piece(1, '{"command"')]
B.append(piece(1, ': "two"}'))
STREAMS = {
    "one after the other": [[each] for each in (*A, *B)],
    "in turns": [[each] for pair in zip(A, B, strict=True) for each in pair],
    "both in each chunk": [list(pair) for pair in zip(A, B, strict=True)],
    "the second ends first": [[each] for each in (A[0], A[1], *B, A[2])],
    "with text between": [[A[0]], [A[1]], "Wait.", [B[0]], [A[2]], [B[1]], [B[2]]],
    "under one index": [[each | {"index": 0}] for each in (*A, *B)],
}


def calls_in(protocol, events):
    if protocol == "Messages":
        return [(block["id"], block["input"]) for block in blocks_from(events) if block["type"] == "tool_use"]
    if protocol == "Responses":
        items = [event["item"] for event in events if event["type"] == "response.output_item.done"]
        calls = [item for item in items if item["type"] == "function_call"]
        for call in calls:
            own = [e for e in events if e["type"].endswith("arguments.delta") and e["item_id"] == call["id"]]
            assert "".join(event["delta"] for event in own) == call["arguments"]
        return [(call["call_id"], json.loads(call["arguments"])) for call in calls]
    ids, texts = {}, {}
    for each in (each for e in events for choice in e["choices"] for each in choice["delta"].get("tool_calls", ())):
        ids.setdefault(each["index"], each.get("id"))
        texts[each["index"]] = texts.get(each["index"], "") + each["function"].get("arguments", "")
    return [(ids[index], json.loads(text)) for index, text in texts.items()]


@pytest.mark.parametrize("protocol", PATHS)
@pytest.mark.parametrize("label", ["vllm", "vllm-openai-style"])
async def test_two_tool_calls_stay_two_however_their_pieces_come(connect, label, protocol):
    server, account = await connect(label)
    head = completion("qwen3", {}, "tool_calls") | {"object": "chat.completion.chunk"}
    for name, pieces in STREAMS.items():
        deltas = [{"content": each} if isinstance(each, str) else {"tool_calls": each} for each in pieces]
        choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": "tool_calls"}]
        chunks = [head | {"choices": [choice | {"index": 0}], "usage": None} for choice in choices]
        lines = [*map(json.dumps, [*chunks, head | {"choices": []}]), "[DONE]"]
        server.error_for = lambda _, lines=lines: Reply(200, [f"data: {line}\n\n".encode() for line in lines])
        events = await events_of(account, PATHS[protocol], saying(protocol, "hello"))
        assert calls_in(protocol, events) == [("a", {"command": "one"}), ("b", {"command": "two"})], name
        assert ("Wait." in json.dumps(events)) == ("Wait." in pieces)
    for call in (await account.close()).calls:
        assert [each["id"] for each in call.choice["message"]["tool_calls"]] == ["a", "b"]
        assert call.spend.tokens == head["usage"]["total_tokens"]
