"""OpenAI's Responses, without its state: a client sends the whole conversation each time."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from hyperagents.api.base import Json
from hyperagents.api.spec import Model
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
    chat_result,
)
from hyperagents.gateway.wire.request import (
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
from hyperagents.records.call_faults import Failure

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
# These could ask for a longer cache lifetime, at a higher rate.
CACHE_MARKS = ("cache_control", "prompt_cache_breakpoint")
IN_A_BUILT_IN_TOOL = ("type", "environment", "execution", "description", "parameters")
# For each type of item or part: the field that is streamed, and the name of the events that stream it.
STREAMED = {
    "function_call": ("arguments", "function_call_arguments"),
    "custom_tool_call": ("input", "custom_tool_call_input"),
    "output_text": ("text", "output_text"),
    "refusal": ("refusal", "refusal"),
}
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
        parsing.schema(arguments, "text", "format", "schema")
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

    def events(self, reply: Json) -> Iterator[Json]:
        begun: Json = {"response": reply | {"status": "in_progress", "output": [], "usage": None}}
        listed = [("created", begun), ("in_progress", begun)]
        listed += [event for index, item in enumerate(reply["output"]) for event in _item_events(index, item)]
        listed.append(("incomplete" if reply.get("status") == "incomplete" else "completed", {"response": reply}))
        for number, (kind, fields) in enumerate(listed):
            yield {"type": f"response.{kind}", "sequence_number": number} | fields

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
        if not isinstance(item.get(name, ""), str):
            read = _shell_result if (kind, name) == ("shell_call_output", "output") else _part
            item[name] = [read(part, parsing) for part in objects(item[name], name)]
    return item


def _shell_result(given: Json, parsing: Parsing) -> Json:
    return parsing.known(given, "a shell's output", ("stdout", "stderr", "outcome"))


def _part(given: Json, parsing: Parsing) -> Json:
    if (kind := given.get("type")) in TEXT_PARTS:
        return without(given, CACHE_MARKS)
    if kind == "input_image":
        return pick(given, ("type", "detail")) | {"image_url": parsing.image(given.get("image_url"))}
    raise not_allowed("content", kind, "text, or an image in a data: URL")


def _tool(given: Json, parsing: Parsing) -> Json:
    kind, tool = given.get("type"), {name: value for name, value in given.items() if name not in CACHE_MARKS}
    parsing.schema(tool, "parameters")
    if kind == "namespace":
        return tool | {"tools": [_tool(each, parsing) for each in objects(given.get("tools"), "tools")]}
    if kind in ("function", "custom"):
        return tool
    is_local_shell = kind == "shell" and given.get("environment") in (None, {"type": "local"})
    is_local_search = kind == "tool_search" and given.get("execution") == "client"
    if not (kind in ("local_shell", "apply_patch") or is_local_shell or is_local_search):
        raise not_allowed("a tool", kind, "tools that the agent runs itself")
    parsing.unseen_tokens += BUILT_IN_TOOL_TOKENS
    # litellm passes some of these on as they are, and a field such as `googleSearch` makes one a hosted tool.
    return parsing.known(tool, "a tool", IN_A_BUILT_IN_TOOL)


def _as_chat(items: list[Json]) -> list[Json]:
    """Converts items to chat messages. Consecutive items from the assistant become one message."""
    messages: list[Json] = []
    said: dict[int, list[str]] = defaultdict(list)
    for item in items:
        kind = item.get("type") or "message"
        if kind in OUTPUTS:
            messages.append(chat_result(item.get("call_id") or item.get("id"), _texts(item.get("output"))))
        elif kind == "message" and item.get("role") != "assistant":
            messages.append(chat_message(str(item.get("role")), _texts(item.get("content")), []))
        elif kind == "message" or kind in CALLS:
            if not messages or messages[-1]["role"] != "assistant":
                messages.append(chat_message("assistant", [], []))
            said[len(messages) - 1] += filter(None, _texts(item.get("content")))
            if kind in CALLS:
                arguments = next(iter(pick(item, ("arguments", "input", "action", "operation")).values()), "")
                call = chat_call(item.get("call_id") or item.get("id"), item.get("name"), arguments)
                messages[-1].setdefault("tool_calls", []).append(call)
    for position, texts in said.items():
        messages[position]["content"] = "\n".join(texts)
    return messages


def _texts(content: Any) -> list[str]:
    if not isinstance(content, list):
        return [str(content or "")]
    parts = (part if isinstance(part, dict) else {} for part in content)
    return [str(part.get("text", part.get("stdout", f"[{part.get('type')}]")) or "") for part in parts]


def _item_events(index: int, item: Json) -> Iterator[tuple[str, Json]]:
    place, is_message = {"item_id": item.get("id"), "output_index": index}, item["type"] == "message"
    yield "output_item.added", {"output_index": index, "item": item | {"content": []} if is_message else _emptied(item)}
    yield from _text_events(item, place)
    for number, part in enumerate(item.get("content") or () if is_message else ()):
        inside = place | {"content_index": number}
        yield "content_part.added", inside | {"part": _emptied(part)}
        yield from _text_events(part, inside | {"logprobs": part.get("logprobs") or []})
        yield "content_part.done", inside | {"part": part}
    yield "output_item.done", {"output_index": index, "item": item}


def _emptied(holder: Json) -> Json:
    return holder | {STREAMED[holder["type"]][0]: ""} if holder["type"] in STREAMED else holder


def _text_events(holder: Json, place: Json) -> Iterator[tuple[str, Json]]:
    if holder["type"] in STREAMED:
        name, event = STREAMED[holder["type"]]
        text = holder.get(name) or ""
        yield f"{event}.delta", place | {"delta": text}
        yield f"{event}.done", place | {name: text}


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
