"""A client for any OpenAI-compatible server."""

import http.client
import json
import os
from typing import Any
from urllib.parse import urlsplit

Message = dict[str, Any]
GATEWAY_MODEL = "openai/hyperagents"  # a run's gateway drops cache marks where the provider would refuse them


class ModelError(Exception):
    pass


class ContextFull(ModelError):
    pass


def marked_for_caching(model: str, messages: list[Message]) -> list[Message]:
    """For messages that later calls begin with. With this mark, providers that need one charge less for the repeat."""
    if model != GATEWAY_MODEL or not (messages and messages[-1]["content"]):
        return messages
    *parts, last = as_parts(messages[-1]["content"])
    return [*messages[:-1], messages[-1] | {"content": [*parts, last | {"cache_control": {"type": "ephemeral"}}]}]


def as_parts(content: str | list[Message]) -> list[Message]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def chat(model: str, messages: list[Message], **settings: Any) -> tuple[Message, str]:
    """The model's message, and why it stopped ("length" means that it was cut off)."""
    url = urlsplit(os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1"))
    secure = url.scheme == "https"
    connection = (http.client.HTTPSConnection if secure else http.client.HTTPConnection)(url.netloc)
    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "Content-Type": "application/json"}
    body = json.dumps({"model": model, "messages": messages, **settings})
    try:
        connection.request("POST", f"{url.path.rstrip('/')}/chat/completions", body.encode(), headers)
        response = connection.getresponse()
        text = response.read().decode()
    finally:
        connection.close()
    if response.status != 200:
        raise (ContextFull if "context_length_exceeded" in text else ModelError)(f"{response.status}: {text}")
    choice = json.loads(text)["choices"][0]
    return {key: value for key, value in choice["message"].items() if value is not None}, choice["finish_reason"]
