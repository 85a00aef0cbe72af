"""Tool loops in each protocol that read a stream as strictly as real clients do, and send back all that they got."""

import json
import re

from support import wire

SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
BASH = {"name": "bash", "description": "Runs a command."}
START = {"role": "user", "content": "Take your steps."}
MOST_TURNS = 6


def saying(protocol, text):
    return {"input" if protocol == "Responses" else "messages": [{"role": "user", "content": text}]}


def result_of(arguments):
    step = re.search(r"\d+", arguments["command"])
    return f"finished-{step[0]}" if step else "nothing"


async def events_of(account, path, body):
    reply = await account.post(path, body | {"stream": True})
    assert reply.status == 200, reply.body
    lines = reply.body.decode().splitlines()
    return [json.loads(line[5:]) for line in lines if line.startswith("data:") and "[DONE]" not in line]


async def whole(account, path, body):
    reply = await account.post(path, body)
    assert reply.status == 200, reply.body
    return json.loads(reply.body)


def blocks_from(events):
    events, blocks, inputs = [event for event in events if event["type"] != "ping"], [], {}
    assert [events[0]["type"], events[-1]["type"]] == ["message_start", "message_stop"], events
    for event in events:
        if event["type"] == "content_block_start":
            assert event["index"] == len(blocks), events
            blocks.append(event["content_block"])
        elif event["type"] == "content_block_delta":
            block, delta = blocks[event["index"]], event["delta"]
            if delta["type"] == "input_json_delta":
                inputs[event["index"]] = inputs.get(event["index"], "") + delta["partial_json"]
            elif delta["type"] == "signature_delta":
                block["signature"] = delta["signature"]
            else:
                name = delta["type"].removesuffix("_delta")
                block[name] += delta[name]
    return [block | ({"input": json.loads(inputs[n])} if inputs.get(n) else {}) for n, block in enumerate(blocks)]


async def by_messages(account, *, stream):
    """With the settings of Claude Code. Returns the model's last text."""
    messages = [START]
    body = {"model": "claude-sonnet-5-5", "max_tokens": 128_000, "tools": [BASH | {"input_schema": SCHEMA}]}
    body |= {"thinking": {"type": "adaptive"}, "output_config": {"effort": "medium"}, "messages": messages}
    for _ in range(MOST_TURNS):
        if stream:
            blocks = blocks_from(await events_of(account, "/v1/messages", body))
        else:
            blocks = (await whole(account, "/v1/messages", body))["content"]
        if not (calls := [block for block in blocks if block["type"] == "tool_use"]):
            return wire.text_of([block for block in blocks if block["type"] == "text"])
        results = [{"type": "tool_result", "tool_use_id": c["id"], "content": result_of(c["input"])} for c in calls]
        messages += [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}]
    return None


async def by_responses(account, *, stream):
    """With the settings of Codex."""
    items = [START]
    body = {"model": "gpt-6-sol", "input": items, "tools": [BASH | {"type": "function", "parameters": SCHEMA}]}
    body |= {"store": False, "include": ["reasoning.encrypted_content"], "reasoning": {"effort": "medium"}}
    for _ in range(MOST_TURNS):
        if stream:
            events = await events_of(account, "/v1/responses", body)
            assert [events[0]["type"], events[-1]["type"]] == ["response.created", "response.completed"], events
            output = [event["item"] for event in events if event["type"] == "response.output_item.done"]
        else:
            output = (await whole(account, "/v1/responses", body))["output"]
        if not (calls := [item for item in output if item["type"] == "function_call"]):
            return "".join(wire.text_of(item["content"]) for item in output if item["type"] == "message")
        results = [(call["call_id"], result_of(json.loads(call["arguments"]))) for call in calls]
        items += [*output, *({"type": "function_call_output", "call_id": id, "output": text} for id, text in results)]
    return None
