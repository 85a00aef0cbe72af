"""Turns the messages and tools that traces embed into the form of OpenAI's Chat Completions.

It knows OpenAI's Chat Completions and Responses, Anthropic, Bedrock, LangChain, Gemini, and the `parts` of
OpenTelemetry GenAI. Any value may be JSON in a string. A call or result with no id gets an empty one. Reasoning is
left out.
"""

import json
from typing import Any

from hyperagents.api.base import Json

ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "chatbot"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
OTHER_ROLE = "other"
"""Stands for a role that is none of those, so that a conversation shows that it has such a message."""
SYSTEM_KEYS = ("system", "instructions", "system_instruction", "systemInstruction")
CONTENT_KEYS = ("content", "parts", "contents", "blocks", "refusal", "text")
CALL_TYPES = ("tool_call", "tool-call", "tool_use", "function_call", "custom_tool_call")
RESULT_TYPES = ("tool_call_response", "tool-result", "tool-return", "tool_result", "function_call_output")
REASONING_TYPES = ("reasoning", "thinking", "redacted_thinking")
# Where applications put the user's words and the agent's, when they record no messages.
QUESTION_KEYS = ("input", "question", "query", "message", "user_input", "user_message", "prompt", "text", "args")
ANSWER_KEYS = ("output", "answer", "response", "reply", "result", "final_output", "completion", "content", "text")


def parsed(value: Any) -> Any:
    """The object or list that a string holds as JSON, even if it was encoded twice. Any other value is unchanged."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "[", '"'):
        try:
            return parsed(json.loads(value))
        except (ValueError, RecursionError):
            pass
    return value


def as_object(value: Any) -> Json:
    return value if isinstance(value := parsed(value), dict) else {}


def first(record: Json, *keys: str) -> Any:
    """The value of the first key that has one."""
    for key in keys:
        if (value := record.get(key)) is not None and value != "":
            return value
    return None


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def text_of(message: Json) -> str:
    """The text of a message that is already in Chat Completions form."""
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content if "text" in part)


def chat_messages(value: Any, role: str | None = None) -> list[Json]:
    """A message or a list of them. `role` is for texts and parts that name none, which are otherwise left out."""
    messages: list[Json] = []
    for message in _messages(parsed(value), role):
        last = messages[-1] if messages else {}
        # The Responses API lists a reply's text and each of its calls as separate items.
        if "tool_calls" in message and not message["content"] and last.get("role") == "assistant":
            last["tool_calls"] = [*last.get("tool_calls", ()), *message["tool_calls"]]
        else:
            messages.append(message)
    return messages


def request_in(value: Any) -> list[Json]:
    """The messages in a request's body, a function's arguments, a list of messages, or the user's plain text."""
    body = parsed(value)
    if not isinstance(body, dict):
        return chat_messages(body) or chat_messages(body, "user")
    if role_of(body):
        return chat_messages(body)
    system = first(body, *SYSTEM_KEYS) or first(as_object(body.get("config")), *SYSTEM_KEYS)
    opening = [{"role": "system", "content": text_of(each)} for each in chat_messages(system, "system")]
    if listed := first(body, "messages", "contents", "new_message"):
        return opening + request_in(listed)
    history = chat_messages(first(body, "chat_history", "history"))
    asked = _within(body, QUESTION_KEYS) or body.get("kwargs")
    return opening + history + request_in(asked) if asked else []


def reply_in(value: Any) -> list[Json]:
    """The messages in a response's body, a function's result, or plain text. Of several choices, the first."""
    body = parsed(value)
    if not isinstance(body, dict):
        return chat_messages(body) or chat_messages(body, "assistant") or _plain_reply(value if body else None)
    if role_of(body) or "tool_calls" in body:
        return chat_messages(body, "assistant")
    if choices := first(body, "choices", "candidates", "generations"):
        while isinstance(choices, list) and choices:
            choices = choices[0]
        return reply_in(choices)
    if found := first(body, "messages", "message"):
        return reply_in(found)
    return reply_in(found) if (found := _within(body, ANSWER_KEYS)) else chat_messages(body, "assistant")


def model_reply_in(value: Any) -> list[Json]:
    """As `reply_in`, for what a model wrote: JSON that is not a response's body is its structured answer."""
    body = parsed(value)
    wrappers = ("choices", "candidates", "generations", "messages", "tool_calls", "completion", "parts", "error")
    if isinstance(body, dict) and body and not (role_of(body) or any(key in body for key in wrappers)):
        inner = first(body, "output", "outputs", "message", "content")
        is_wrapped = inner is not None and (len(body) == 1 or isinstance(inner, dict | list) or "usage" in body)
        return (reply_in(inner) if is_wrapped else []) or _plain_reply(value)
    if isinstance(body, list) and body and not chat_messages(body) and not all(map(_is_text_part, body)):
        return _plain_reply(value)
    return reply_in(value)


def tool_definitions(value: Any) -> list[Json]:
    """The `name`, `description` and `parameters` of each function in a list of tools."""
    value = parsed(value)
    if isinstance(value, list):
        return [tool for each in value for tool in tool_definitions(each)]
    if not isinstance(value, dict):
        return []
    if inner := first(value, "function", "function_declarations", "functionDeclarations"):
        return tool_definitions(inner)
    if not isinstance(value.get("name"), str):
        return []
    schema = first(value, "parameters", "input_schema", "inputSchema", "parameters_json_schema", "params_json_schema")
    parameters = as_object(schema) or {"type": "object", "properties": {}}
    return [{"name": value["name"], "description": as_text(value.get("description")), "parameters": parameters}]


def arguments_of(value: Any) -> Json:
    """A call's arguments as an object. Anything else is put under `input`."""
    found = parsed(value)
    return found if isinstance(found, dict) else {} if found in (None, "") else {"input": found}


def _within(body: Json, keys: tuple[str, ...]) -> Any:
    if (found := first(body, *keys)) is not None:
        return found
    return next(iter(body.values())) if len(body) == 1 and "parts" not in body else None


def _is_text_part(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") in ("text", "output_text", *REASONING_TYPES)


def _plain_reply(value: Any) -> list[Json]:
    return [{"role": "assistant", "content": as_text(value)}] if value else []


def role_of(message: Json) -> str | None:
    name = message.get("role") or message.get("type")
    if name == "constructor" and isinstance(path := message.get("id"), list) and path:
        name = path[-1]
    if name in ("chat", "generic", "ChatMessage", "ChatMessageChunk"):  # LangChain's message with a role of its own
        name = _unwrapped(message).get("role")
    if not isinstance(name, str):
        return None
    return ROLES.get(name) or ROLES.get(name.strip().lower().removesuffix("chunk").removesuffix("message"))


def _unwrapped(message: Json) -> Json:
    """LangChain serializes a message's fields under one of two keys."""
    return message if "content" in message else as_object(first(message, "kwargs", "data")) or message


def _has_other_role(value: Any) -> bool:
    if isinstance(value, list):
        return len(value) == 2 and isinstance(value[0], str) and value[0] not in ROLES and bool(value[1])
    if not isinstance(value, dict) or role_of(value):
        return False
    fields = _unwrapped(value)
    return "role" in fields and bool(first(fields, *CONTENT_KEYS))


def _messages(value: Any, role: str | None) -> list[Json]:
    if isinstance(value, list):
        if len(value) == 2 and isinstance(value[0], str) and value[0] in ROLES:  # LangChain's ("user", "Hello")
            return _from_parts(ROLES[value[0]], value[1], {})
        if role and not any(isinstance(each, list) or (isinstance(each, dict) and role_of(each)) for each in value):
            return _from_parts(role, value, {})
        messages, called = list[Json](), set[str]()
        for each in value:
            if (
                isinstance(each, dict) and as_text(each.get("role")) in called
            ):  # LangChain.js gives a result its tool's name
                each = each | {"role": "tool"}
            found = _messages(each, role)
            messages += found or [{"role": OTHER_ROLE, "content": None}] * _has_other_role(each)
            called |= {call["function"]["name"] for message in found for call in message.get("tool_calls", ())} - {
                *ROLES
            }
        # Among no messages, an object with a `role` is the application's own data.
        return messages if any(each["role"] != OTHER_ROLE for each in messages) else []
    if not isinstance(value, dict):
        return _from_parts(role, as_text(value), {}) if role else []
    if not (named := role_of(value)) and (_is_call(value) or value.get("type") in RESULT_TYPES):
        return _from_parts("assistant", [value], {})
    if not (role := named or role):
        return []
    value = _unwrapped(value)
    content = first(value, *CONTENT_KEYS)
    return _from_parts(role, content, value)


def _from_parts(role: str, content: Any, fields: Json) -> list[Json]:
    if isinstance(content, str) and content.startswith('[{"function":'):  # Koog writes calls as their JSON
        content = parsed(content)
    parts = content if isinstance(content, list) else [content] if content is not None else []
    said, calls, results = list[Json](), list[Json](), list[Json]()
    for part in parts:
        if not isinstance(part, dict):
            said.append({"type": "text", "text": as_text(part)})
        elif call := first(part, "function_call", "functionCall", "toolUse") or (_is_call(part) and part):
            calls.append(_call(as_object(call)))
        elif result := first(part, "function_response", "functionResponse", "toolResult") or (
            part.get("type") in RESULT_TYPES and part
        ):
            results.append(_result(as_object(result)))
        elif part.get("type") not in REASONING_TYPES and not (part.get("thought") or "reasoningContent" in part):
            said.append(_content_part(part))
    if role == "tool" and not results:
        return [_result({**fields, "id": None, "content": content})]
    extra = as_object(fields.get("additional_kwargs")) if "additional_kwargs" in fields else {}
    listed = parsed(fields.get("tool_calls") or fields.get("toolCalls") or extra.get("tool_calls"))
    if not listed and (single := fields.get("function_call") or extra.get("function_call")):
        listed = [single]
    if listed and isinstance(listed, list):  # LangChain has each call both here and among the parts
        calls = [_call(as_object(call)) for call in listed]
    message: Json = {"role": "assistant" if calls else role, "content": _joined(said) or None}
    if calls:
        message["tool_calls"] = calls
    return [*results, message] if message["content"] or calls else results


def _joined(parts: list[Json]) -> str | list[Json]:
    if all("text" in part for part in parts):
        return "\n".join(part["text"] for part in parts if part["text"])
    return parts


def _content_part(part: Json) -> Json:
    kind = part.get("type")
    if isinstance(text := first(part, "text", "content", "refusal"), str) and kind != "blob":
        return {"type": "text", "text": text}
    source = as_object(first(part, "source", "inline_data", "inlineData")) or part
    media = as_text(first(source, "media_type", "mime_type", "mimeType"))
    if "image" in f"{kind} {media} {part.get('modality')}":
        url = first(source, "image_url", "url", "uri")
        if data := first(source, "data", "base64", "content"):
            url = f"data:{media or 'image/png'};base64,{data}"
        if url := url.get("url") if isinstance(url, dict) else url:
            return {"type": "image_url", "image_url": {"url": as_text(url)}}
    if "text" in part or kind == "text":
        return {"type": "text", "text": as_text(first(part, "text", "content"))}
    return {"type": "text", "text": f"[{media or kind}]" if media or kind else as_text(part)}


def _is_call(part: Json) -> bool:
    is_chat_call = part.get("type") == "function" and "arguments" in as_object(part.get("function"))
    return (
        part.get("type") in CALL_TYPES or is_chat_call or ("type" not in part and {"toolCallId", "toolName"} <= {*part})
    )


def _call(call: Json) -> Json:
    function = as_object(call.get("function")) or call
    name = as_text(first(function, "name", "toolName", "tool_name"))
    arguments = as_text(first(function, "arguments", "args", "input")) or "{}"
    call_id = as_text(first(call, "call_id", "toolCallId", "toolUseId", "tool_call_id", "id"))
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _result(result: Json) -> Json:
    content = first(result, "content", "response", "output", "result")
    if isinstance(content, list) and content and all(isinstance(each, dict) and "type" in each for each in content):
        texts = [first(each, "text", "content") for each in content if each["type"] in ("text", "input_text")]
        content = "\n".join(map(as_text, texts)) if len(texts) == len(content) else content
    elif (
        isinstance(content, list)
        and content
        and all(isinstance(each, dict) and [*each] == ["text"] for each in content)
    ):
        content = "\n".join(as_text(each["text"]) for each in content)
    call_id = first(result, "tool_call_id", "tool_use_id", "call_id", "toolCallId", "toolUseId", "id")
    return {"role": "tool", "tool_call_id": as_text(call_id), "content": as_text(content)}
