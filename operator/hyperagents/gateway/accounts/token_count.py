"""Answers a request to count tokens. It is an estimate, costs nothing and asks no provider."""

import json

from hyperagents.gateway.providers.pricing import load_litellm
from hyperagents.gateway.wire.request import MESSAGE_TOKENS, Request

# A tokenizer is slow on long text without spaces, so it gets short samples from all over it.
SAMPLE_CHARACTERS, MOST_SAMPLES = 2000, 100


def estimate_tokens(request: Request) -> int:
    said = [f"{message['content']}{message.get('tool_calls', '')}" for message in request.messages]
    text = "\n".join([*said, *map(json.dumps, request.arguments.get("tools", ()))]) or " "
    step = max(SAMPLE_CHARACTERS, len(text) // MOST_SAMPLES)
    samples = [text[start : start + SAMPLE_CHARACTERS] for start in range(0, len(text), step)]
    counted = sum(len(load_litellm().encode(text=sample)) for sample in samples)
    return counted * len(text) // sum(map(len, samples)) + MESSAGE_TOKENS * len(said)
