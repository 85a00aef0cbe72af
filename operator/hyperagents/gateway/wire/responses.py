"""OpenAI's Responses, without its state: a client sends the whole conversation each time."""

import json
from collections.abc import Mapping
from typing import Any

from hyperagents.api.base import Json
from hyperagents.api.spec import Model
from hyperagents.faults.calls import Failure
from hyperagents.gateway.request import (
    BUILT_IN_TOOL_TOKENS,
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
from hyperagents.gateway.wire.base import (
    PROBE_MESSAGES,
    PROBE_SCHEMA,
    PROBE_TOOL,
    Part,
    StreamReader,
    Wire,
    chat_call,
    chat_completion,
    chat_message,
)

SETTINGS: dict[str, Types] = {
    "stream": bool,
    "instructions": str,
    "temperature": NUMBER,
    "top_p": NUMBER,
    "top_logprobs": int,
    "reasoning": dict,
    "text": dict,
    "truncation": str,
    "parallel_tool_calls": bool,
    "tool_choice": (str, dict),
    "prompt_cache_key": str,
}
STATEFUL = ("previous_response_id", "conversation", "background", "prompt")
HANDLED = ("input", "tools", "max_output_tokens", "include", *STATEFUL)
ENCRYPTED_REASONING = "reasoning.encrypted_content"
INCLUDED = (ENCRYPTED_REASONING, "message.output_text.logprobs")
CALLS = ("function_call", "custom_tool_call", "local_shell_call", "shell_call", "apply_patch_call", "tool_search_call")
OUTPUTS = tuple(f"{call}_output" for call in CALLS)
TOOL_LISTS = ("additional_tools", "tool_search_output")
TEXT_PARTS = ("input_text", "output_text", "text", "refusal", "reasoning_text", "summary_text")
# These could ask for a longer stay in the cache, at a higher rate.
CACHE_MARKS = ("cache_control", "prompt_cache_breakpoint")
STATUSES = {"rate_limit_exceeded": 429, "context_length_exceeded": 400, "invalid_prompt": 400}


class Responses(Wire):
    route, litellm_function = "/responses", "aresponses"

    def parse(self, given: Json, model: Model, headers: Mapping[str, str]) -> Request:
        if stateful := [name for name in STATEFUL if given.get(name)]:
            raise Rejected(f"{stateful[0]!r} is not served, since nothing is stored; send the whole conversation")
        parsing = Parsing(given, model)
        arguments = parsing.settings(SETTINGS, HANDLED) | {"store": False}
        arguments["max_output_tokens"] = limit = parsing.output_limit("max_output_tokens")
        items = typed(given.get("input"), (str, list), "input")
        items = [{"role": "user", "content": items}] if isinstance(items, str) else items
        arguments["input"] = items = [_item(item, parsing) for item in objects(items, "input")]
        if tools := objects(given.get("tools", []), "tools"):
            arguments["tools"] = [_tool(tool, parsing) for tool in tools]
        if included := [each for each in typed(given.get("include", []), list, "include") if each in INCLUDED]:
            arguments["include"] = included
        system = [chat_message("system", [given["instructions"]], [])] if given.get("instructions") else []
        return parsing.request("Responses", arguments, system + _as_chat(items), limit)

    def probe(self, *, tools: bool, most_tokens: int) -> Json:
        tool = PROBE_TOOL | {"type": "function", "parameters": PROBE_SCHEMA}
        return {"input": PROBE_MESSAGES, "max_output_tokens": most_tokens, "tools": [tool] * tools}

    def completion(self, reply: Json) -> Json:
        if reply.get("error") or reply.get("status") in ("failed", "cancelled"):
            raise _failure(reply.get("error") or {})
        message, usage = (
            (_as_chat(reply["output"]) or [chat_message("assistant", [], [])])[-1],
            reply.get("usage") or {},
        )
        parts = [part for item in reply["output"] if item["type"] == "message" for part in item.get("content") or ()]
        message |= next((pick(part, ["refusal"]) for part in parts if part.get("type") == "refusal"), {})
        finish = "tool_calls" if "tool_calls" in message else "stop"
        if reply.get("status") == "incomplete":
            is_filtered = (reply.get("incomplete_details") or {}).get("reason") == "content_filter"
            finish = "content_filter" if is_filtered else "length"
        counts = {
            "prompt_tokens": usage.get("input_tokens"),
            "completion_tokens": usage.get("output_tokens"),
            "prompt_tokens_details": usage.get("input_tokens_details"),
        }
        return chat_completion(reply, message, finish, counts | pick(usage, ("total_tokens", "cost")))

    def reader(self) -> StreamReader:
        return _Reader()

    def error_event(self, message: str) -> Json:
        error = {"code": "server_error", "message": message}
        return {"type": "response.failed", "response": {"status": "failed", "output": [], "error": error}}


def _item(given: Json, parsing: Parsing) -> Json:
    kind, item = given.get("type") or ("message" if "role" in given else "item_reference"), without(given, CACHE_MARKS)
    if kind not in ("message", "reasoning", *CALLS, *OUTPUTS, *TOOL_LISTS):
        raise not_allowed("an item", kind, "messages, reasoning, and calls of the agent's own tools")
    if "tools" in item:
        item["tools"] = [_tool(tool, parsing) for tool in objects(item["tools"], "tools")]
    for name in ("content", "output"):
        if kind != "shell_call_output" and not isinstance(item.get(name, ""), str):
            item[name] = [_part(part, parsing) for part in objects(item[name], name)]
    return item


def _part(given: Json, parsing: Parsing) -> Json:
    if (kind := given.get("type")) in TEXT_PARTS:
        return without(given, CACHE_MARKS)
    if kind == "input_image":
        return pick(given, ("type", "detail")) | {"image_url": parsing.image(given.get("image_url"))}
    raise not_allowed("content", kind, "text, or an image in a data: URL")


def _tool(given: Json, parsing: Parsing) -> Json:
    kind, tool = given.get("type"), {name: value for name, value in given.items() if name not in CACHE_MARKS}
    if kind == "namespace":
        return tool | {"tools": [_tool(each, parsing) for each in objects(given.get("tools"), "tools")]}
    if kind in ("function", "custom"):
        return tool
    is_local_shell = kind == "shell" and given.get("environment") in (None, {"type": "local"})
    is_local_search = kind == "tool_search" and given.get("execution") == "client"
    if not (kind in ("local_shell", "apply_patch") or is_local_shell or is_local_search):
        raise not_allowed("a tool", kind, "tools that the agent runs itself")
    parsing.unseen_tokens += BUILT_IN_TOOL_TOKENS
    return tool


def _as_chat(items: list[Json]) -> list[Json]:
    """An assistant's items in a row are one message."""
    messages: list[Json] = []
    for item in items:
        kind = item.get("type") or "message"
        if kind in OUTPUTS:
            messages.append(chat_message("tool", _texts(item.get("output")), []))
        elif kind == "message" and item.get("role") != "assistant":
            messages.append(chat_message(str(item.get("role")), _texts(item.get("content")), []))
        elif kind == "message" or kind in CALLS:
            if not messages or messages[-1]["role"] != "assistant":
                messages.append(chat_message("assistant", [], []))
            last = messages[-1]
            last["content"] = "\n".join(filter(None, [last["content"], *_texts(item.get("content"))]))
            if kind in CALLS:
                arguments = next(iter(pick(item, ("arguments", "input", "action", "operation")).values()), "")
                last.setdefault("tool_calls", []).append(chat_call(item.get("call_id"), item.get("name"), arguments))
    return messages


def _texts(content: Any) -> list[str]:
    if not isinstance(content, list):
        return [str(content or "")]
    parts = (part if isinstance(part, dict) else {} for part in content)
    return [str(part.get("text", part.get("stdout", f"[{part.get('type')}]")) or "") for part in parts]


def _failure(error: Json) -> Failure:
    return Failure(f"the reply failed: {json.dumps(error)}", STATUSES.get(str(error.get("code"))))


class _Reader(StreamReader):
    def __init__(self) -> None:
        self._reply: Json | None = None
        self._items: list[Json] = []

    def take(self, event: Json) -> Part:
        kind = event["type"]
        if kind == "error":
            raise _failure(event.get("error") or event)
        if kind in ("response.completed", "response.incomplete", "response.failed"):
            self._reply = event["response"] | {"output": event["response"].get("output") or self._items}
            return Part.ENDING
        if kind == "response.output_item.done":
            self._items.append(event["item"])
        return Part.CONTENT if kind.endswith(".delta") else Part.FRAMING

    def reply(self) -> Json | None:
        return self._reply
