"""The tools that a task offers: as the export defines them, or else as all of its recorded calls show them."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from hyperagents.api.base import Json
from hyperagents_domains.traces.recording import Turn

# The most that OpenAI takes in one request.
MOST_TOOLS = 128
MOST_PARAMETERS = 100
TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}


def usable_name(name: str) -> str:
    """Providers refuse some names that frameworks allow, and the run itself has a tool `message_user`."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if 0 < len(plain) <= 64 and plain != "message_user" and name.isascii():
        return plain
    return f"{plain[:55]}_{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"


@dataclass
class _Usage:
    """The names and types of a tool's arguments. No value is kept, since it may come from a held-out conversation."""

    calls: int = 0
    given: Counter[str] = field(default_factory=Counter)
    schemas: dict[str, list[Json]] = field(default_factory=lambda: defaultdict(list))

    def add(self, arguments: Json) -> None:
        self.calls += 1
        for name, value in arguments.items():
            if value is not None and (name in self.given or len(self.given) < MOST_PARAMETERS):
                self.given[name] += 1
                if value != [] and (schema := _schema_of(value)) not in self.schemas[name]:
                    self.schemas[name].append(schema)

    def parameters(self) -> Json:
        properties = {}
        for name in sorted(self.given):
            found = self.schemas[name] or [_schema_of([])]
            properties[name] = found[0] if len(found) == 1 else {"anyOf": sorted(found, key=str)}
        required = [name for name in properties if self.given[name] == self.calls]
        return {"type": "object", "properties": properties} | ({"required": required} if required else {})


class SeenTools:
    def __init__(self) -> None:
        self._defined: dict[str, Json] = {}
        self._used: dict[str, _Usage] = {}

    def __bool__(self) -> bool:
        return bool(self._defined or self._used)

    @property
    def names(self) -> set[str]:
        return self._defined.keys() | self._used.keys()

    @property
    def inferred(self) -> list[str]:
        return sorted(self._used.keys() - self._defined.keys())

    def add(self, turn: Turn) -> None:
        for tool in turn.reply.tools:
            if tool["name"] in self._defined or len(self._defined) < MOST_TOOLS:
                self._defined[tool["name"]] = tool
        for name, arguments in _calls_in(turn):
            if name in self._used or len(self._used) < MOST_TOOLS:
                self._used.setdefault(name, _Usage()).add(arguments)

    def offered_in(self, turn: Turn) -> list[Json]:
        """It never depends on which tools the turn called."""
        inferred = [{"name": name, "parameters": self._used[name].parameters()} for name in self.inferred]
        tools: list[Json] = [*inferred, *(turn.reply.tools or self._defined.values())]
        by_name = {usable_name(tool["name"]): tool for tool in tools}
        return [self._usable(name, by_name[name]) for name in sorted(by_name)]

    def _usable(self, name: str, tool: Json) -> Json:
        given = _as_json_schema(json.dumps(tool.get("parameters")))
        parameters = given or self._used.get(tool["name"], _Usage()).parameters()
        return {"name": name, "description": str(tool.get("description") or ""), "parameters": parameters}


def _calls_in(turn: Turn) -> Iterator[tuple[str, Json]]:
    yield from ((call.name, call.arguments) for call in turn.reply.tool_calls)
    for call in (call for message in turn.before for call in message.get("tool_calls") or ()):
        with suppress(ValueError, TypeError, KeyError, RecursionError):
            yield call["function"]["name"], dict(json.loads(call["function"]["arguments"]))


def _schema_of(value: object) -> Json:
    if isinstance(value, list):
        return {"type": "array", "items": {"type": TYPES.get(type(value[0]), "string") if value else "string"}}
    return {"type": TYPES.get(type(value), "string")}


@lru_cache(maxsize=2 * MOST_TOOLS)
def _as_json_schema(given: str) -> Json | None:
    """None if it is no JSON Schema, which a provider would refuse."""
    from jsonschema.validators import validator_for  # slow to import

    # Gemini writes its types in capitals.
    schema = json.loads(re.sub(r'(?<="type": ")[A-Z]+(?=")', lambda found: found[0].lower(), given))
    if not isinstance(schema, dict):
        return None
    kind = validator_for(schema := {"properties": {}} | schema | {"type": "object"})
    return schema if kind(kind.META_SCHEMA).is_valid(schema) else None
