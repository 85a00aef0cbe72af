"""A whole chat completion as server-sent events. It is metered before the agent sees any of it."""

import json

from hyperagents.api.base import Json


def as_stream(completion: Json, *, with_usage: bool) -> bytes:
    head = {name: completion.get(name) for name in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
    chunks: list[Json] = []
    for choice in completion["choices"]:
        delta = {name: value for name, value in choice["message"].items() if value is not None}
        if calls := delta.get("tool_calls"):
            delta["tool_calls"] = [call | {"index": index} for index, call in enumerate(calls)]
        chunks += [
            {"choices": [{"index": choice["index"], "delta": delta, "finish_reason": None}]},
            {"choices": [{"index": choice["index"], "delta": {}, "finish_reason": choice["finish_reason"]}]},
        ]
    if with_usage:
        chunks.append({"choices": [], "usage": completion.get("usage")})
    return "".join(f"data: {line}\n\n" for line in (*(json.dumps(head | c) for c in chunks), "[DONE]")).encode()
