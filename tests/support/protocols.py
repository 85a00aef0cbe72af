"""Asking the gateway in each of its three protocols, and reading the reply."""

import json

PATHS = {"Chat": "/v1/chat/completions", "Responses": "/v1/responses", "Messages": "/v1/messages"}
ENDS = {"Chat": b"[DONE]", "Responses": b"event: response.completed", "Messages": b"event: message_stop"}
PIXEL = "iVBORw0KGgo="
BASH = {"name": "bash", "description": "Runs it."}
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
TOOLS = {
    "Chat": [{"type": "function", "function": BASH | {"parameters": SCHEMA}}],
    "Responses": [BASH | {"type": "function", "parameters": SCHEMA}],
    "Messages": [BASH | {"input_schema": SCHEMA}],
}


def speaking(protocol, provider, script="plain"):
    """A model whose server speaks only that."""
    if protocol == "Messages":
        return {"name": f"anthropic/{script}", "apiBase": provider.url.removesuffix("/v1")}
    return {"name": f"openai/{script}", "protocols": [protocol]}


def ask(account, protocol, content="hello", headers=None, on_piece=None, **fields):
    body = {"input" if protocol == "Responses" else "messages": [{"role": "user", "content": content}]} | fields
    return account.post(PATHS[protocol], body, headers, on_piece)


def events(body):
    lines = [line[6:] for line in body.decode().splitlines() if line.startswith("data: ")]
    return [json.loads(line) for line in lines if line != "[DONE]"]


def text_of(protocol, reply):
    assert reply.status == 200, reply.body
    if reply.headers["content-type"] == "text/event-stream":
        assert ENDS[protocol] in reply.body
        deltas = [
            choice["delta"]
            for each in events(reply.body)
            for choice in each.get("choices", [each])
            if "delta" in choice
        ]
        return "".join(
            each if isinstance(each, str) else each.get("content") or each.get("text", "") for each in deltas
        )
    whole = json.loads(reply.body)
    if protocol == "Chat":
        return whole["choices"][0]["message"]["content"]
    return (whole if protocol == "Messages" else whole["output"][0])["content"][0]["text"]
