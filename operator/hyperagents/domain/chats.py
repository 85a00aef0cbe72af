"""Reads a list of messages, as data sets and logs write them, into the form of OpenAI's Chat Completions."""

import ast
import json
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from hyperagents.api.base import BadInput, Json
from hyperagents.runtime.values import plain

ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "ai", "model", "bot"), "assistant"),
    "tool": "tool",
}
OPENING = re.compile(r"\[\s*\{")


class BadChat(BadInput):
    """Its message goes on from the name of the place that has the chat."""


def listed_messages(value: Any) -> list[Json] | None:
    """The items of a list of messages, or of its text as JSON or pandas writes it. None for anything else."""
    items = _parsed(value) if isinstance(value, str) else plain(value)
    if not (isinstance(items, list) and items and all(isinstance(each, dict) for each in items)):
        return None
    return items if any(role_of(each) and each.keys() & {"content", "value"} for each in items) else None


def read_messages(items: list[Json], image_of: Callable[[str | None], Json | None]) -> list[Json]:
    """`image_of` gets the path or URL of each image, or None for a part that only marks an image's place."""
    messages = [_message(each, number, image_of) for number, each in enumerate(items, 1)]
    if not any(each["role"] == "user" for each in messages):
        raise BadChat("has no message of the user's; add one, or remove the row")
    return messages


def split_last_turn(messages: list[Json]) -> tuple[list[Json], str | None]:
    """The chat up to the user's or a tool's last message, and what the assistant said after that, if it spoke."""
    end = max(number for number, each in enumerate(messages, 1) if each["role"] in ("user", "tool"))
    said = [text_of(each) for each in messages[end:] if each["role"] == "assistant"]
    kept = [*messages[:end], *(each for each in messages[end:] if each["role"] == "system")]
    return kept, "\n".join(said).strip() if said else None


def text_of(message: Json) -> str:
    content = message["content"] or ""
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content if "text" in part)


def _parsed(text: str) -> Any:
    if not OPENING.match(text):
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with (
        suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),
    ):
        # NumPy puts a line break, and no comma, between items.
        return plain(ast.literal_eval(re.sub(r"\}\r?\n \{", "}, {", text)))
    return None


def role_of(item: Json) -> str | None:
    return ROLES.get(str(item.get("role") or item.get("from")).strip().casefold())


def _message(item: Json, number: int, image_of: Callable[[str | None], Json | None]) -> Json:
    if not (role := role_of(item)):
        given = item.get("role") or item.get("from")
        raise BadChat(f"has the role {given!r:.40} in message {number}; write system, user, assistant or tool")
    content = item.get("value") if item.get("content") is None else item["content"]
    if isinstance(content, list):
        parts = [part for each in content if (part := _part(each, number, image_of))]
        content = parts if any("text" not in part for part in parts) else "\n".join(part["text"] for part in parts)
        if role != "user" and isinstance(content, list):
            raise BadChat(f"has an image in message {number}; providers take one only in a message of the user's")
    elif not isinstance(content, str) and (content is not None or not item.get("tool_calls")):
        raise BadChat(f"has no text in message {number}; give it a content, or remove it")
    return {"role": role, "content": content} | {n: item[n] for n in ("tool_calls", "tool_call_id") if item.get(n)}


def _part(given: Any, number: int, image_of: Callable[[str | None], Json | None]) -> Json | None:
    text = given.get("text") if isinstance(given, dict) else given
    kind = given.get("type") if isinstance(given, dict) else None
    if kind in ("image", "image_url", "input_image"):
        where = given.get("image_url") or given.get("image") or given.get("url") or given.get("path")
        where = where.get("url") if isinstance(where, dict) else where
        if isinstance(source := given.get("source"), dict):  # Anthropic's form
            where = source.get("url") or f"data:image/any;base64,{source.get('data')}"
        return image_of(str(where) if where else None)
    if isinstance(text, str):
        return {"type": "text", "text": text}
    raise BadChat(f"has a part of the type {kind!r:.40} in message {number}; only text and images can be sent")
