"""What the gateway needs to know of a protocol."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from enum import Enum, auto

from hyperagents.api.base import Json
from hyperagents.api.spec import Model
from hyperagents.gateway.wire.request import Request
from hyperagents.sandbox.http import HttpReply

PROBE_MESSAGES = [{"role": "user", "content": "Say OK."}]
PROBE_TOOL = {"name": "note", "description": "Keeps a note."}
PROBE_SCHEMA = {"type": "object", "properties": {}}


class Part(Enum):
    """The role of an event in its stream."""

    FRAMING = auto()
    """Held back until content arrives. Until then, a failed call can be retried without the agent noticing."""
    CONTENT = auto()
    ENDING = auto()
    """Held back, with all that follows, until the call is checked and booked."""


class StreamReader(ABC):
    @abstractmethod
    def take(self, event: Json) -> Part:
        """Raises Failure for an error event."""

    @abstractmethod
    def reply(self) -> Json | None:
        """The whole reply, if the stream reached its end."""


class Wire(ABC):
    route: str
    litellm_function: str
    last_line = b""

    @abstractmethod
    def parse(self, given: Json, model: Model, headers: Mapping[str, str]) -> Request:
        """Raises Rejected."""

    @abstractmethod
    def probe(self, *, tools: bool, most_tokens: int) -> Json:
        """A plain request."""

    @abstractmethod
    def completion(self, reply: Json) -> Json:
        """The reply as a chat completion, which is how every call is priced, judged and recorded."""

    def reader(self) -> StreamReader:
        raise NotImplementedError

    def events(self, reply: Json) -> Iterator[Json]:
        """A whole reply as a stream."""
        raise NotImplementedError

    def for_agent(self, reply: Json) -> Json:
        return reply

    def encode(self, event: Json, request: Request) -> bytes:
        return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()

    def error(self, status: int, message: str, code: str) -> Json:
        kind = "invalid_request_error" if status < 500 else "server_error"
        return {"error": {"message": message, "type": kind, "code": code}}

    def error_event(self, message: str) -> Json:
        return self.error(500, message, "server_error")

    def error_reply(self, status: int, message: str, code: str) -> HttpReply:
        return HttpReply(status, json.dumps(self.error(status, message, code)).encode())


def chat_completion(reply: Json, message: Json, finish_reason: str, usage: Json) -> Json:
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    return {"id": reply.get("id"), "model": reply.get("model"), "choices": [choice], "usage": usage}


def chat_message(role: str, texts: list[str], calls: list[Json]) -> Json:
    return {"role": role, "content": "\n".join(texts)} | ({"tool_calls": calls} if calls else {})


def chat_result(id: object, texts: list[str], *, is_error: bool = False) -> Json:
    return chat_message("tool", texts, []) | {"tool_call_id": id} | ({"is_error": True} if is_error else {})


def chat_call(id: object, name: object, arguments: object) -> Json:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return {"id": id, "type": "function", "function": {"name": name, "arguments": text}}
