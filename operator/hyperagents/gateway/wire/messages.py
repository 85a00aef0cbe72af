"""Anthropic's Messages."""

import json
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
    MOST_NOTES,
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

COUNT_ROUTE = "/messages/count_tokens"
SETTINGS: dict[str, Types] = {
    "stream": bool,
    "temperature": NUMBER,
    "top_p": NUMBER,
    "top_k": int,
    "stop_sequences": list,
    "tool_choice": dict,
    "thinking": dict,
    "output_config": dict,
    "output_format": dict,
}
HANDLED = ("messages", "system", "tools", "max_tokens", "cache_control", "context_management")
# Prefixes of the allowed beta flags. None changes what a token costs, or makes the provider run or store anything.
BETAS = (
    "claude-code-",
    "interleaved-thinking-",
    "redact-thinking-",
    "thinking-",
    "effort-",
    "context-management-",
    "context-1m-",
    "prompt-caching-",
    "structured-outputs-",
    "fine-grained-tool-streaming-",
    "token-efficient-tools-",
    "advanced-tool-use-",
    "mid-conversation-",
    "per-turn-control-",
    "computer-use-",
    "output-128k-",
)
# The agent runs these itself, but the provider adds their descriptions.
BUILT_IN_TOOLS = ("bash_", "text_editor_", "memory_", "computer_")
BUILT_IN_NAMES = ("bash", "str_replace_editor", "str_replace_based_edit_tool", "memory", "computer")
IN_ANY_TOOL = ("type", "name", "strict", "defer_loading", "input_examples", "allowed_callers")
IN_A_CUSTOM_TOOL = (*IN_ANY_TOOL, "description", "input_schema", "eager_input_streaming")
IN_A_BUILT_IN_TOOL = (
    *IN_ANY_TOOL,
    *("max_characters", "display_width_px", "display_height_px", "display_number", "enable_zoom"),
)
PLAIN_BLOCKS = ("text", "tool_use", "thinking", "redacted_thinking", "tool_reference")
LEAST_THINKING = 1024
FINISH_REASONS = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
    "tool_use": "tool_calls",
}
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class Messages(Wire):
    route, litellm_function = "/messages", "anthropic_messages"

    def parse(self, given: Json, model: Model, headers: Mapping[str, str]) -> Request:
        parsing = Parsing(given, model)
        arguments = parsing.settings(SETTINGS, HANDLED) | parsing.cache_mark(given)
        arguments["max_tokens"] = limit = parsing.output_limit("max_tokens")
        arguments["messages"] = [_message(each, parsing) for each in objects(given.get("messages"), "messages")]
        if not arguments["messages"]:
            raise Rejected("messages is empty")
        if given.get("system"):
            arguments["system"] = _content(given, "system", parsing)
        if tools := objects(given.get("tools", []), "tools"):
            arguments["tools"] = [_tool(tool, parsing) for tool in tools]
        parsing.schema(arguments, "output_format", "schema")
        parsing.schema(arguments, "output_config", "format", "schema")
        if edits := _context_edits(parsing):
            arguments["context_management"] = {"edits": edits}
        if betas := _betas(headers.get("anthropic-beta", ""), parsing):
            arguments["extra_headers"] = {"anthropic-beta": betas}
        _fit_thinking(arguments, parsing)
        system = [{"role": "system", "content": arguments["system"]}] if "system" in arguments else []
        messages = [each for message in (*system, *arguments["messages"]) for each in _as_chat(message)]
        return parsing.request("Messages", arguments, messages, limit)

    def probe(self, *, tools: bool, most_tokens: int) -> Json:
        tool = PROBE_TOOL | {"input_schema": PROBE_SCHEMA}
        return {"messages": PROBE_MESSAGES, "max_tokens": most_tokens, "tools": [tool] * tools}

    def completion(self, reply: Json) -> Json:
        message, usage = _as_chat({"role": "assistant", "content": reply["content"]})[-1], reply.get("usage") or {}
        if category := (reply.get("stop_details") or {}).get("category"):
            message["refusal"] = f"The provider declined, in the category {category}."
        read, written = (usage.get(f"cache_{kind}_input_tokens") or 0 for kind in ("read", "creation"))
        counts = {
            "prompt_tokens": (usage.get("input_tokens") or 0) + read + written,
            "completion_tokens": usage.get("output_tokens"),
            "prompt_tokens_details": {"cached_tokens": read, "cache_creation_tokens": written},
        }
        return chat_completion(reply, message, FINISH_REASONS.get(reply["stop_reason"], "stop"), counts)

    def reader(self) -> StreamReader:
        return _Reader()

    def events(self, reply: Json) -> Iterator[Json]:
        usage = reply.get("usage") or {}
        begun: Json = {"content": [], "stop_reason": None, "stop_sequence": None, "usage": usage | {"output_tokens": 0}}
        yield {"type": "message_start", "message": without(reply, ["stop_details"]) | begun}
        for index, block in enumerate(reply["content"]):
            texts = pick(block, ("text", "thinking", "signature"))
            empty: Json = dict.fromkeys(texts, "")
            deltas = [{"type": f"{name}_delta", name: text} for name, text in texts.items()]
            if "input" in block:
                empty["input"] = {}
                deltas.append({"type": "input_json_delta", "partial_json": json.dumps(block["input"])})
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        ending = {"stop_sequence": None} | pick(reply, ("stop_reason", "stop_sequence", "stop_details"))
        yield {"type": "message_delta", "delta": ending, "usage": usage}
        yield {"type": "message_stop"}

    def error(self, status: int, message: str, code: str) -> Json:
        # Anthropic's clients recognise a full context only by these words.
        words = f"prompt is too long: {message}" if code == "context_length_exceeded" else message
        return {"type": "error", "error": {"type": ERROR_TYPES.get(status, "api_error"), "message": words}}


def _message(given: Json, parsing: Parsing) -> Json:
    # Keep only these fields. When litellm translates, it would read any others as fields of a chat message.
    typed(given.get("role"), str, "a message's role")
    return pick(given, ("role", "output_config", "clear_at")) | {"content": _content(given, "content", parsing)}


def _content(holder: Json, name: str, parsing: Parsing) -> str | list[Json]:
    content = typed(holder.get(name), (str, list), name)
    return content if isinstance(content, str) else [_block(block, parsing) for block in objects(content, name)]


def _block(given: Json, parsing: Parsing) -> Json:
    kind, block = given.get("type"), without(given, ["cache_control"]) | parsing.cache_mark(given)
    if kind in PLAIN_BLOCKS:
        return block
    if kind in ("tool_result", "search_result"):
        return block | ({"content": _content(block, "content", parsing)} if "content" in block else {})
    if kind not in ("image", "document"):
        raise not_allowed("a block", kind, "text, tool calls and their results, or an image in base64")
    source = pick(typed(given.get("source"), dict, "a block's source"), ("type", "media_type", "data"))
    if kind == "image":
        parsing.image(source.get("type") == "base64" and f"data:{source.get('media_type')};base64,{source.get('data')}")
    elif source.get("type") != "text":  # a PDF's tokens are not bounded by its bytes
        raise not_allowed("a document", source.get("type"), "text")
    return block | {"source": source}


def _tool(given: Json, parsing: Parsing) -> Json:
    """litellm takes a tool that has no schema for a hosted one, by its name or by a field such as `googleSearch`."""
    if (kind := str(given.get("type") or "custom")).startswith(BUILT_IN_TOOLS):
        tool = parsing.known(given, "a tool", IN_A_BUILT_IN_TOOL, ["cache_control"])
        if "name" in tool and tool["name"] not in BUILT_IN_NAMES:
            raise Rejected(f"a built-in tool's name must be one of {', '.join(BUILT_IN_NAMES)}")
        parsing.unseen_tokens += BUILT_IN_TOOL_TOKENS
    elif kind == "custom":
        tool = parsing.known(given, "a tool", IN_A_CUSTOM_TOOL, ["cache_control"])
        typed(tool.get("name"), str, "a tool's name")
        # In translation these two become a part of the schema.
        inside = pick(tool, ("input_examples", "allowed_callers"))
        parsing.schema(typed(tool.get("input_schema"), dict, "a tool's input_schema") | inside)
    else:
        raise not_allowed("a tool", kind, "tools that the agent runs itself")
    return tool | parsing.cache_mark(given)


def _context_edits(parsing: Parsing) -> list[Json]:
    """Keeps only the context edits that remove text. An edit that summarises would be a second model call."""
    management = typed(parsing.given.get("context_management", {}), dict, "context_management")
    edits = objects(management.get("edits") or [], "context_management.edits")
    if len(kept := [edit for edit in edits if str(edit.get("type")).startswith("clear_")]) < len(edits):
        parsing.notes.append("a context edit that summarises was dropped")
    return kept


def _betas(header: str, parsing: Parsing) -> str:
    flags = [flag for flag in map(str.strip, header.split(",")) if flag]
    kept = [flag for flag in flags if flag.startswith(BETAS) and flag.isascii() and flag.isprintable()]
    parsing.notes += [f"the beta flag {flag!r:.80} was dropped" for flag in sorted({*flags} - {*kept})[:MOST_NOTES]]
    return ",".join(kept) if parsing.model.is_claude else ""


def _fit_thinking(arguments: Json, parsing: Parsing) -> None:
    """Keeps the thinking budget below the output limit, which the gateway may have lowered."""
    budget, limit = arguments.get("thinking", {}).get("budget_tokens"), arguments["max_tokens"]
    if not isinstance(budget, int) or budget < limit or limit == parsing.given.get("max_tokens"):
        return
    if limit > LEAST_THINKING:
        arguments["thinking"] = arguments["thinking"] | {"budget_tokens": max(LEAST_THINKING, limit // 2)}
        parsing.notes.append("its thinking budget was lowered to fit the model's maxOutputTokens")
    else:
        del arguments["thinking"]
        arguments.pop("context_management", None)  # clearing thinking needs thinking
        parsing.notes.append("thinking was turned off, since the model's maxOutputTokens has no room for it")


def _as_chat(message: Json) -> list[Json]:
    content = message["content"]
    blocks: list[Json] = [{"type": "text", "text": content}] if isinstance(content, str) else content
    results = [
        chat_result(b.get("tool_use_id"), _texts(b.get("content")), is_error=bool(b.get("is_error")))
        for b in blocks
        if b["type"] == "tool_result"
    ]
    calls = [chat_call(b.get("id"), b.get("name"), b.get("input")) for b in blocks if b["type"] == "tool_use"]
    texts = _texts(blocks)
    return results + ([chat_message(message["role"], texts, calls)] if texts or calls or not results else [])


def _texts(content: Any) -> list[str]:
    if not isinstance(content, list):
        return [str(content or "")]
    shown = ("text", "image", "document", "search_result")
    return [str(block.get("text", f"[{block['type']}]")) for block in content if block["type"] in shown]


class _Reader(StreamReader):
    def __init__(self) -> None:
        self._reply: Json = {}
        self._blocks: dict[int, Json] = {}
        self._has_stopped = False

    def take(self, event: Json) -> Part:
        match event["type"]:
            case "error":
                status = next((n for n, kind in ERROR_TYPES.items() if kind == event["error"].get("type")), None)
                raise Failure(json.dumps(event["error"]), status)
            case "message_start":
                self._reply = event["message"] | {"usage": dict(event["message"].get("usage") or {})}
                self._reply["usage"].pop("output_tokens", None)  # only the final count is the total
            case "content_block_start":
                self._blocks[event["index"]] = dict(event["content_block"])
            case "content_block_delta":
                block, delta = self._blocks[event["index"]], event["delta"]
                if "text" in delta:
                    block["text"] += delta["text"]
                elif delta.get("partial_json"):
                    block["input"] = (block["input"] or "") + delta["partial_json"]
                return Part.CONTENT
            case "message_delta":
                self._reply |= event["delta"] | {"usage": self._reply["usage"] | without(event.get("usage") or {}, ())}
                return Part.ENDING
            case "message_stop":
                self._has_stopped = True
                return Part.ENDING
        return Part.FRAMING

    def reply(self) -> Json | None:
        return self._reply | {"content": list(self._blocks.values())} if self._has_stopped else None
