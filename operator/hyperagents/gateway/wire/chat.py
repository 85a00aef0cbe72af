"""OpenAI's Chat Completions."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from hyperagents.api.base import Json
from hyperagents.api.spec import Model
from hyperagents.gateway.wire.base import PROBE_MESSAGES, PROBE_SCHEMA, PROBE_TOOL, Part, StreamReader, Wire
from hyperagents.gateway.wire.request import (
    NUMBER,
    Parsing,
    Rejected,
    Request,
    Types,
    not_allowed,
    objects,
    pick,
    typed,
    without,
)

SETTINGS: dict[str, Types] = {
    "stream": bool,
    "temperature": NUMBER,
    "top_p": NUMBER,
    "frequency_penalty": NUMBER,
    "presence_penalty": NUMBER,
    "logit_bias": dict,
    "seed": int,
    "stop": (str, list),
    "logprobs": bool,
    "top_logprobs": int,
    "reasoning_effort": str,
    "verbosity": str,
    "response_format": dict,
    "parallel_tool_calls": bool,
    "tool_choice": (str, dict),
    "prompt_cache_key": str,
}
HANDLED = ("messages", "tools", "n", "max_tokens", "max_completion_tokens")
ROLES = ("system", "developer", "user", "assistant", "tool")
MOST_CHOICES = 16
LITELLMS_OWN = "provider_specific_fields"
# litellm moves these into its own field of a reply, but providers expect them back in their original place.
SIGNATURES = ("reasoning_details", "extra_content")
# Reasoning models need their own thinking back to go on after a tool call.
REASONING = ("reasoning", "reasoning_content", "reasoning_items", *SIGNATURES)
IN_A_MESSAGE = ("role", "content", "name", "tool_call_id", *REASONING)
HANDLED_IN_A_MESSAGE = ("tool_calls", "thinking_blocks", LITELLMS_OWN)
# Clients send these back from a reply, and they say nothing to the model.
ECHOED = ("annotations", "parsed", "refusal")


class Chat(Wire):
    route, litellm_function, last_line = "/chat/completions", "acompletion", b"data: [DONE]\n\n"

    def parse(self, given: Json, model: Model, headers: Mapping[str, str]) -> Request:
        if "functions" in given:
            raise Rejected("the field 'functions' is not served; use 'tools'")
        parsing = Parsing(given, model)
        arguments = parsing.settings(SETTINGS, HANDLED)
        messages = [_message(each, parsing) for each in objects(given.get("messages"), "messages")]
        if tools := objects(given.get("tools", []), "tools"):
            arguments["tools"] = [_function(tool, ("name", "description", "parameters", "strict")) for tool in tools]
        for tool in tools:
            parsing.schema(tool, "function", "parameters")
        parsing.schema(arguments, "response_format", "json_schema", "schema")
        parsing.schema(arguments, "response_format", "response_schema")
        if isinstance(arguments.get("tool_choice"), dict):
            arguments["tool_choice"] = _function(arguments["tool_choice"], ("name",))
        if not 1 <= (choices := typed(given.get("n", 1), int, "n")) <= MOST_CHOICES:
            raise Rejected(f"n must be from 1 to {MOST_CHOICES}")
        limit = parsing.output_limit("max_completion_tokens", "max_tokens")
        arguments |= {"messages": messages, "max_tokens": limit} | ({"n": choices} if choices > 1 else {})
        if arguments.get("stream"):
            arguments["stream_options"] = {"include_usage": True}
        wants_usage = bool(typed(given.get("stream_options", {}), dict, "stream_options").get("include_usage"))
        return parsing.request("Chat", arguments, messages, limit, wants_usage=wants_usage)

    def probe(self, *, tools: bool, most_tokens: int) -> Json:
        tool = {"type": "function", "function": PROBE_TOOL | {"parameters": PROBE_SCHEMA}}
        return {"messages": PROBE_MESSAGES, "max_tokens": most_tokens, "tools": [tool] * tools}

    def completion(self, reply: Json) -> Json:
        return reply

    def reader(self) -> StreamReader:
        return _Reader()

    def events(self, reply: Json) -> Iterator[Json]:
        head = without(reply, ("choices", "usage")) | {"object": "chat.completion.chunk"}
        for choice in reply["choices"]:
            delta = without(choice["message"], ["tool_calls"])
            if calls := choice["message"].get("tool_calls"):
                delta["tool_calls"] = [call | {"index": index} for index, call in enumerate(calls)]
            yield head | {"choices": [pick(choice, ("index", "logprobs")) | {"delta": delta}]}
            yield head | {"choices": [pick(choice, ("index", "finish_reason")) | {"delta": {}}]}
        yield head | {"choices": []} | pick(reply, ["usage"])

    def for_agent(self, reply: Json) -> Json:
        for choice in reply.get("choices") or ():
            message = choice.get("message") or choice.get("delta") or {}
            for holder in (message, *(message.get("tool_calls") or ())):
                holder |= pick(holder.get(LITELLMS_OWN) or {}, SIGNATURES)
            choice.setdefault("finish_reason", None)
            if "message" in choice:
                message.setdefault("content", None)
        return reply

    def encode(self, event: Json, request: Request) -> bytes:
        if event.get("choices") == [] and not request.wants_usage:
            return b""
        return f"data: {json.dumps(self.for_agent(event))}\n\n".encode()


def _function(given: Json, names: tuple[str, ...]) -> Json:
    if (kind := given.get("type") or "function") != "function":
        raise not_allowed("a tool", kind, "function tools")
    return {"type": "function", "function": pick(typed(given.get("function"), dict, "function"), names)}


def _message(given: Json, parsing: Parsing) -> Json:
    """Only known fields pass. Others could be fetched or billed, and strict providers refuse them."""
    if given.get("role") not in ROLES:
        raise Rejected(f"a message's role must be one of {', '.join(ROLES)}")
    message = {"content": None} | parsing.known(given, "a message", IN_A_MESSAGE, (*HANDLED_IN_A_MESSAGE, *ECHOED))
    if not isinstance(typed(message["content"] or "", (str, list), "a message's content"), str):
        parts = [_part(part, parsing) for part in objects(message["content"], "content")]
        is_plain = len(parts) == 1 and parts[0].keys() == {"type", "text"}
        message["content"] = parts[0]["text"] if is_plain else parts
    if calls := objects(given.get("tool_calls") or [], "tool_calls"):
        message["tool_calls"] = [
            _function(call, ("name", "arguments")) | pick(call, ("id", *SIGNATURES)) | _gemini_signatures(call)
            for call in calls
        ]
    if blocks := objects(given.get("thinking_blocks") or [], "thinking_blocks"):
        thoughts = [block for block in blocks if block.get("type") in ("thinking", "redacted_thinking")]
        message["thinking_blocks"] = [pick(block, ("type", "thinking", "signature", "data")) for block in thoughts]
    return message | _gemini_signatures(given)


def _gemini_signatures(holder: Json) -> Json:
    """The only part of litellm's own field that it needs back. The rest could hold blocks that are not allowed."""
    kept = pick(typed(holder.get(LITELLMS_OWN) or {}, dict, LITELLMS_OWN), ("thought_signature", "thought_signatures"))
    return {LITELLMS_OWN: kept} if kept else {}


def _part(given: Json, parsing: Parsing) -> Json:
    kind, mark = given.get("type"), parsing.cache_mark(given)
    if kind in ("text", "refusal"):
        return {"type": "text", "text": typed(given.get(kind), str, "a part's text")} | mark
    if kind == "image_url":
        image = typed(given.get("image_url"), dict, "image_url")
        return {"type": kind, "image_url": pick(image, ["detail"]) | {"url": parsing.image(image.get("url"))}} | mark
    raise not_allowed("content", kind, "text, or an image in a data: URL")


class _Reader(StreamReader):
    def __init__(self) -> None:
        self._reply: Json = {}
        self._choices: dict[int, Json] = {}

    def take(self, event: Json) -> Part:
        self._reply |= pick(event, ("id", "model", "usage", "system_fingerprint"))
        part = Part.FRAMING
        for given in event.get("choices") or ():
            empty = {"message": {"role": "assistant", "content": ""}}
            choice = self._choices.setdefault(given.get("index", 0), empty)
            choice |= without(given, ("delta", "logprobs"))
            _add(choice["message"], delta := given.get("delta") or {})
            if given.get("finish_reason"):
                part = Part.ENDING
            elif part is Part.FRAMING and any(without(delta, ["role"]).values()):
                part = Part.CONTENT
        return part

    def reply(self) -> Json | None:
        choices = [choice for _, choice in sorted(self._choices.items())]
        return self._reply | {"choices": choices} if all("finish_reason" in choice for choice in choices) else None


def _add(message: Json, delta: Json) -> None:
    for name in ("content", "reasoning_content", "refusal"):
        if delta.get(name):
            message[name] = message.get(name, "") + delta[name]
    for given in delta.get("tool_calls") or ():
        calls: list[Any] = message.setdefault("tool_calls", [])
        call = next((each for each in calls if each["index"] == given.get("index")), None)
        if not call:
            calls.append(call := {"index": given.get("index"), "id": given.get("id"), "function": {}})
        for name, piece in pick(given.get("function") or {}, ("name", "arguments")).items():
            call["function"][name] = call["function"].get(name, "") + piece
