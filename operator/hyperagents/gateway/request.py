"""What an agent may put in a request. Anything else could steer litellm, or be fetched or billed unseen."""

import hashlib
import json
import re
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from hyperagents.api.base import Json
from hyperagents.api.fault import Cause
from hyperagents.api.spec import Model

NUMBER = (int, float)
SETTINGS: dict[str, type | tuple[type, ...]] = {
    "temperature": NUMBER,
    "top_p": NUMBER,
    "frequency_penalty": NUMBER,
    "presence_penalty": NUMBER,
    "seed": int,
    "stop": (str, list),
    "logprobs": bool,
    "top_logprobs": int,
    "reasoning_effort": str,
    "response_format": dict,
    "parallel_tool_calls": bool,
    "tool_choice": (str, dict),
}
# Accepted so that ordinary clients work, but not passed on. The gateway makes a stream from the whole reply.
IGNORED = ("model", "stream", "stream_options", "user", "metadata", "store")
HANDLED = ("messages", "tools", "n", "max_tokens", "max_completion_tokens")
ROLES = ("system", "developer", "user", "assistant", "tool")
MOST_CHOICES = 16
# Chat templates and tool preambles add tokens that are in no request, and an image may be dearer than its bytes.
TEMPLATE_TOKENS, MESSAGE_TOKENS, TOOLS_TOKENS, IMAGE_TOKENS = 100, 8, 1000, 50_000


class Rejected(Exception):
    """The request gets no reply but this error."""

    def __init__(
        self, message: str, code: str = "invalid_request", cause: Cause = Cause.BAD_REQUEST, status: int = 400
    ) -> None:
        super().__init__(message)
        self.code, self.cause, self.status = code, cause, status


@dataclass(frozen=True)
class Request:
    arguments: Json
    most_input_tokens: int
    most_output_tokens: int
    digest: str
    stream: bool = False
    stream_usage: bool = False


def _fields(body: bytes, allowed: list[str]) -> Json:
    try:
        given = {name: value for name, value in from_json(body, allow_inf_nan=False).items() if value is not None}
    except (ValueError, AttributeError):
        raise Rejected("the body must be a JSON object") from None
    if unknown := sorted(given.keys() - {*allowed, *IGNORED}):
        raise Rejected(f"{unknown[0]!r:.80} is not allowed; a request may have {', '.join(allowed)}")
    return given


def parse_embedding(body: bytes) -> Request:
    given = _fields(body, ["input", "dimensions", "encoding_format"])
    texts = _typed(given.get("input"), (str, list), "input")
    texts = [texts] if isinstance(texts, str) or all(isinstance(token, int) for token in texts) else texts
    for text in texts:
        for token in _typed(text, (str, list), "an input") if not isinstance(text, str) else ():
            _typed(token, int, "a token")
    # Some providers fetch an input that is an address, as an image or a video.
    if any(isinstance(text, str) and re.fullmatch(r"\s*(\w+://\S*|data:\S+|files/\S+)\s*", text) for text in texts):
        raise Rejected("an input may not be just an address")
    size = len(json.dumps(texts, ensure_ascii=False).encode()) + MESSAGE_TOKENS * len(texts)
    dimensions = {"dimensions": _typed(given["dimensions"], int, "dimensions")} if "dimensions" in given else {}
    return Request({"input": texts} | dimensions, size, 0, hashlib.sha256(body).hexdigest())


def parse_chat(body: bytes, model: Model) -> Request:
    given = _fields(body, [*HANDLED, *SETTINGS])
    arguments = {name: _typed(given[name], SETTINGS[name], name) for name in given.keys() & SETTINGS.keys()}
    messages = arguments["messages"] = [
        _message(each, model) for each in _typed(given.get("messages"), list, "messages")
    ]
    if not messages:
        raise Rejected("messages is empty")
    if tools := _typed(given.get("tools", []), list, "tools"):
        arguments["tools"] = [_function(tool, ("name", "description", "parameters", "strict")) for tool in tools]
    if isinstance(arguments.get("tool_choice"), dict):
        arguments["tool_choice"] = _function(arguments["tool_choice"], ("name",))
    choices = _typed(given.get("n", 1), int, "n")
    asked = _typed(
        given.get("max_completion_tokens", given.get("max_tokens", model.max_output_tokens)), int, "max_tokens"
    )
    if not 1 <= choices <= MOST_CHOICES or asked < 1:
        raise Rejected(f"n must be from 1 to {MOST_CHOICES}, and max_tokens at least 1")
    arguments |= {"max_tokens": min(asked, model.max_output_tokens)} | ({"n": choices} if choices > 1 else {})

    # No tokenizer makes more tokens than there are bytes.
    size = len(json.dumps(arguments, ensure_ascii=False).encode())
    parts = [part for message in messages if isinstance(message.get("content"), list) for part in message["content"]]
    size += IMAGE_TOKENS * sum(part["type"] == "image_url" for part in parts)
    size += TEMPLATE_TOKENS + MESSAGE_TOKENS * len(messages) + TOOLS_TOKENS * bool(tools)
    stream = bool(given.get("stream")), bool(given.get("stream_options"))
    return Request(arguments, size, arguments["max_tokens"] * choices, hashlib.sha256(body).hexdigest(), *stream)


def _typed(value: Any, types: type | tuple[type, ...], name: str) -> Any:
    if not isinstance(value, types):
        raise Rejected(f"{name} is missing or has the wrong type")
    return value


def _pick(given: Json, names: tuple[str, ...]) -> Json:
    return {name: given[name] for name in names if given.get(name) is not None}


def _function(given: Any, names: tuple[str, ...]) -> Json:
    if _typed(given, dict, "a tool").get("type", "function") != "function":
        raise Rejected("only function tools are allowed")
    return {"type": "function", "function": _pick(_typed(given.get("function"), dict, "function"), names)}


def _message(given: Any, model: Model) -> Json:
    if _typed(given, dict, "a message").get("role") not in ROLES:
        raise Rejected(f"a message's role must be one of {', '.join(ROLES)}")
    message = _pick(given, ("role", "content", "name", "tool_call_id", "reasoning_content"))
    if isinstance(content := message.get("content"), list):
        # Only Claude's cache marks are billed with the call. Elsewhere they are refused, or rent storage unmetered.
        parts = [_part(part, "claude" in model.name.lower()) for part in content]
        is_plain = len(parts) == 1 and parts[0].keys() == {"type", "text"}
        message["content"] = parts[0]["text"] if is_plain else parts
    for name, value in message.items():
        _typed(value, (str, list) if name == "content" else str, f"a message's {name}")
    if calls := given.get("tool_calls"):
        message["tool_calls"] = [
            _function(call, ("name", "arguments")) | _pick(call, ("id",)) for call in _typed(calls, list, "tool_calls")
        ]
    # Reasoning models need their own thinking back, unchanged, to go on after a tool call.
    blocks = _typed(given.get("thinking_blocks") or [], list, "thinking_blocks")
    if blocks := [b for b in blocks if _typed(b, dict, "a block").get("type") in ("thinking", "redacted_thinking")]:
        message["thinking_blocks"] = [_pick(block, ("type", "thinking", "signature", "data")) for block in blocks]
    return {"content": None} | message


def _part(given: Any, may_cache: bool) -> Json:
    kind = _typed(given, dict, "a content part").get("type")
    cached = {"cache_control": {"type": "ephemeral"}} if may_cache and given.get("cache_control") else {}
    if kind == "text":
        return {"type": "text", "text": _typed(given.get("text"), str, "a part's text")} | cached
    if kind == "image_url":
        url = _typed(_typed(given.get("image_url"), dict, "image_url").get("url"), str, "an image's url")
        # litellm fetches any url that merely contains an address, and base64 has no colon.
        if url.startswith("data:image/") and url.count(":") == 1:
            return {"type": "image_url", "image_url": {"url": url}} | cached
    raise Rejected("content may be text, or an image in a data: URL")
