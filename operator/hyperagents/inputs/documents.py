"""Reads a YAML file the way that kubectl does, within stated limits."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from hyperagents.api.base import BadInput
from hyperagents.api.errors import INT64

MOST_BYTES = 16 * 2**20
MOST_NODES = 400_000
DEEPEST = 50
LONGEST_INTEGER = 4000


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_yaml_int(self, node: yaml.ScalarNode) -> int:
        if len(node.value) > LONGEST_INTEGER:  # too long for Python to convert, and refused later by its field's name
            return INT64.stop
        return super().construct_yaml_int(node)


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"^[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), "-+0123456789")
_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_yaml_int)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


class _TooLarge(Exception):
    pass


@dataclass(slots=True)
class _Size:
    """The size of a YAML node, with its aliases expanded."""

    nodes: int
    characters: int


def read_documents(path: Path) -> list[Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path} cannot be read ({error.strerror}); give the path of a manifest") from None
    if len(content) > MOST_BYTES:
        raise BadInput(f"{path} is over the limit of {MOST_BYTES >> 20} MiB; keep large data in a file of its own")
    try:
        _check_size(content)
        return [_as_json(document) for document in yaml.load_all(content, _Loader) if document is not None]
    except _TooLarge as error:
        raise BadInput(f"{path} is over the limit of {error}; simplify it") from None
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # the parser reads ahead, and may reach its own limit first
            raise BadInput(f"{path} is over the limit of {DEEPEST} levels; simplify it") from None
        line = error.problem_mark.line if error.problem_mark else 0
        raise BadInput(f"{path}, line {line + 1}: {error.problem}; {_syntax_fix(content, line)}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise BadInput(f"{path} is not YAML text ({' '.join(str(error).split())}); save it as UTF-8") from None


def _syntax_fix(content: bytes, line: int) -> str:
    """Suggests a fix, looking for the mistakes that come from pasting. The parser may report them lines later."""
    lines = content.splitlines()[: line + 1]
    if any(b"\t" in text for text in lines[line:]):
        return "indent with spaces"
    if any(text.startswith(b"```") for text in lines[line:]):
        return "remove the lines with ```"
    for number, text in enumerate(lines, 1):
        if re.match(r"[ -]*([\w.-]+:)?\N{NO-BREAK SPACE}", text.decode(errors="replace")):
            return f"line {number} has a no-break space, so replace it with a plain one"
    return "check the indentation and quotes there"


def _check_size(content: bytes) -> None:
    """Measures the parser's events before anything is built, so that refusing a huge file costs little.

    An alias counts as what it stands for, because a few lines of them can stand for billions of values.
    """
    nodes = characters = 0
    anchored: dict[str | None, _Size] = {}
    # For each collection that is still open: its anchor, and the totals from before it began.
    opened: list[tuple[str | None, int, int]] = []
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.ScalarEvent):
            nodes, characters = nodes + 1, characters + len(event.value)
            if event.anchor:
                anchored[event.anchor] = _Size(1, len(event.value))
        elif isinstance(event, yaml.AliasEvent):
            size = anchored.get(event.anchor, _Size(1, 0))  # the loader will report an alias that has no anchor
            nodes, characters = nodes + size.nodes, characters + size.characters
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes, characters))
            anchored[event.anchor] = _Size(MOST_NODES, 0)  # an alias inside its own anchor is endless
            nodes += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, nodes_before, characters_before = opened.pop()
            anchored[anchor] = _Size(nodes - nodes_before, characters - characters_before)
        if len(opened) > DEEPEST:
            raise _TooLarge(f"{DEEPEST} levels")
        if nodes > MOST_NODES:
            raise _TooLarge(f"{MOST_NODES:,} keys and values")
        if characters > MOST_BYTES:
            raise _TooLarge(f"{MOST_BYTES >> 20} MiB once its aliases are written out")


def _as_json(value: Any, depth: int = 0) -> Any:
    if depth > DEEPEST:  # aliases can nest deeper than the text does
        raise _TooLarge(f"{DEEPEST} levels")
    if isinstance(value, dict):
        return {str(key): _as_json(item, depth + 1) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_as_json(item, depth + 1) for item in value]
    if isinstance(value, float) and value.is_integer() and int(value) in INT64:
        return int(value)
    return value if isinstance(value, str | int | float | None) else str(value)
