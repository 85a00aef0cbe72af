"""A parsed model request, and the checks that all protocols share.

Only allow-listed fields of an agent's request are kept. Any other field could control litellm, or make a provider
fetch, store or bill something without the gateway knowing.
"""

import hashlib
import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pydantic_core import from_json

from hyperagents.api.base import Json
from hyperagents.api.spec import USUAL_OUTPUT_TOKENS, Model, ProtocolName
from hyperagents.gateway.wire import images
from hyperagents.records.fault import Cause

Types = type | tuple[type, ...]
NUMBER = (int, float)
# These change no reply, so they are dropped without a note.
LABELS = ("model", "stream_options", "user", "metadata", "client_metadata", "safety_identifier", "store")
MOST_NOTES = 20
# Chat templates and tool preambles add tokens that are in no request.
TEMPLATE_TOKENS, MESSAGE_TOKENS, TOOLS_TOKENS, BUILT_IN_TOOL_TOKENS = 100, 8, 1000, 5000
LOWERED = "its limit of output tokens was lowered to the model's maxOutputTokens"


class Rejected(Exception):
    """The request gets no reply but this error."""

    def __init__(
        self, message: str, code: str = "invalid_request", cause: Cause = Cause.BAD_REQUEST, status: int = 400
    ) -> None:
        super().__init__(message)
        self.code, self.cause, self.status = code, cause, status


@dataclass(frozen=True)
class Request:
    protocol: ProtocolName | Literal["Embeddings"]
    arguments: Json
    """The arguments for litellm."""
    messages: list[Json]
    """The conversation as chat messages, for the record."""
    most_input_tokens: int
    output_limit: int
    """For each choice. 0 for embeddings."""
    digest: str
    has_cache_marks: bool = False
    wants_usage: bool = True
    """Whether a stream ends with its usage."""
    notes: tuple[str, ...] = ()
    thoughts: Mapping[str, Json] = field(default_factory=dict)
    """The reasoning from the account's earlier replies, as `providers.reasoning` saves it."""
    drops_thinking: bool = False
    schemas: tuple[Json, ...] = ()
    """The JSON schemas of the request's tools and of its response format."""
    is_sent_whole: bool = False
    """Whether the request is sent without streaming, and the agent's stream is made from the whole reply."""
    asked_output: int | None = None
    """The limit that the agent itself set."""

    def with_output_limit(self, most: int) -> "Request":
        """A copy of the request, as if the model's output limit were `most`."""
        limit, field = min(most, self.asked_output or most), self.arguments.keys() & {"max_tokens", "max_output_tokens"}
        if not field or limit == self.output_limit:
            return self
        notes = [note for note in self.notes if not note.startswith(LOWERED)]
        notes += [f"{LOWERED}, {most}"] if limit < (self.asked_output or 0) else []
        arguments = self.arguments | dict.fromkeys(field, limit)
        return replace(self, arguments=arguments, output_limit=limit, notes=tuple(notes))

    @property
    def stream(self) -> bool:
        return bool(self.arguments.get("stream"))

    @property
    def is_sent_as_stream(self) -> bool:
        return self.stream and not self.is_sent_whole

    @property
    def most_output_tokens(self) -> int:
        return self.output_limit * int(self.arguments.get("n", 1))


def read_fields(body: bytes) -> Json:
    try:
        return {name: value for name, value in from_json(body, allow_inf_nan=False).items() if value is not None}
    except (ValueError, AttributeError):
        raise Rejected("the body must be a JSON object, and not compressed") from None


def typed(value: Any, types: Types, name: str) -> Any:
    if not isinstance(value, types):
        raise Rejected(f"{name} is missing or has the wrong type")
    return value


def objects(value: Any, name: str) -> list[Json]:
    return [typed(each, dict, f"each of {name}") for each in typed(value, list, name)]


def pick(given: Json, names: Collection[str]) -> Json:
    return {name: given[name] for name in names if given.get(name) is not None}


def without(given: Json, names: Collection[str]) -> Json:
    return {name: value for name, value in given.items() if name not in names and value is not None}


def not_allowed(what: str, kind: object, allowed: str) -> Rejected:
    return Rejected(f"{what} of type {kind!r:.80} is not allowed, since it could fetch or bill unseen; use {allowed}")


class Parsing:
    """Collects, while a request is parsed, what affects its cost and its record."""

    def __init__(self, given: Json, model: Model) -> None:
        self.given, self.model = given, model
        self.notes: list[str] = []
        self.unseen_tokens = 0
        self._image_bytes = 0
        self._asked_output: int | None = None
        self._has_cache_marks = False
        self._schemas: list[Json] = []
        self._dropped: set[str] = set()

    def settings(self, passed: Mapping[str, Types], handled: Collection[str]) -> Json:
        """Returns the fields in `passed` unchanged. Fields in neither `passed` nor `handled` are dropped."""
        for name in sorted(self.given.keys() - {*passed, *handled, *LABELS})[:MOST_NOTES]:
            self.notes.append(f"the field {name!r:.80} was dropped")
        return {name: typed(self.given[name], types, name) for name, types in passed.items() if name in self.given}

    def known(self, holder: Json, what: str, names: Collection[str], silently: Collection[str] = ()) -> Json:
        """Returns the fields in `names`. Others are dropped, with a note unless they are in `silently`."""
        for name in without(holder, (*names, *silently)):
            self._dropped.add(f"the field {name!r:.80} of {what} was dropped")
        return pick(holder, names)

    def schema(self, holder: Any, *path: str) -> None:
        """Keeps the JSON schema at the end of this path, if there is one."""
        for name in path:
            holder = holder.get(name) if isinstance(holder, dict) else None
        if isinstance(holder, dict):
            self._schemas.append(holder)

    def output_limit(self, *names: str) -> int:
        most = self.model.max_output_tokens or USUAL_OUTPUT_TOKENS
        self._asked_output = next((self.given[name] for name in names if name in self.given), None)
        asked = typed(most if self._asked_output is None else self._asked_output, int, names[0])
        if asked < 1:
            raise Rejected(f"{names[0]} must be at least 1")
        if asked > most:
            self.notes.append(f"{LOWERED}, {most}")
        return int(min(asked, most))

    def cache_mark(self, part: Json) -> Json:
        """Keeps a cache mark only for Claude, which bills it with the call.

        Other providers refuse the mark, or charge for storage that the gateway cannot meter.
        """
        if not (mark := part.get("cache_control")) or not self.model.is_claude:
            return {}
        if typed(mark, dict, "cache_control").get("ttl", "5m") != "5m":
            self.notes.append("a cache mark was shortened to five minutes")
        self._has_cache_marks = True
        return {"cache_control": {"type": "ephemeral"}}

    def image(self, url: Any) -> str:
        # Accepts only inline images. litellm fetches any url that contains an address, so a second colon is refused.
        if not (isinstance(url, str) and url.startswith("data:image/") and url.count(":") == 1):
            raise Rejected("an image must be in the request itself, as base64")
        encoded = url.partition(";base64,")[2]
        self.unseen_tokens += images.most_tokens(self.model, encoded)
        if re.fullmatch(r"[A-Za-z0-9+/=\r\n_-]*", encoded):
            self._image_bytes += len(encoded)
        return url

    def request(
        self,
        protocol: ProtocolName,
        arguments: Json,
        messages: list[Json],
        output_limit: int,
        *,
        wants_usage: bool = True,
    ) -> Request:
        if not messages:
            raise Rejected("the request has no messages")
        # The cache key differs between sessions. In the digest, it would keep a retried edit from reusing replies.
        encoded = json.dumps(without(arguments, ["prompt_cache_key"]), ensure_ascii=False).encode()
        # No tokenizer makes more tokens than there are bytes.
        size = len(encoded) - self._image_bytes + self.unseen_tokens
        size += TEMPLATE_TOKENS + MESSAGE_TOKENS * len(messages) + TOOLS_TOKENS * ("tools" in arguments)
        digest = hashlib.sha256(f"{protocol} {self.model.name} {wants_usage} ".encode() + encoded).hexdigest()
        return Request(
            protocol,
            arguments,
            messages,
            size,
            output_limit,
            digest,
            has_cache_marks=self._has_cache_marks,
            wants_usage=wants_usage,
            notes=(*dict.fromkeys(self.notes), *sorted(self._dropped)[:MOST_NOTES]),
            schemas=tuple(self._schemas),
            asked_output=self._asked_output,
        )
