"""Reads a YAML file the way that kubectl does, within stated limits."""

import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from hyperagents.api.base import BadInput

MOST_BYTES = 16 * 2**20
MOST_VALUES = 200_000
DEEPEST = 50


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"^[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), "-+0123456789")
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def read_documents(path: Path) -> list[Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise BadInput(f"{path} is over the limit of {MOST_BYTES >> 20} MiB; keep large data in a file of its own")
        values = count()
        return [_as_json(document, 0, values) for document in yaml.load_all(content, _Loader) if document is not None]
    except OSError as error:
        raise BadInput(f"{path} cannot be read ({error.strerror}); give the path of a manifest") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        mend = "indent with spaces" if "\\t" in str(error.problem) else "check the indentation and quotes there"
        raise BadInput(f"{path}{line}: {error.problem}; {mend}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise BadInput(f"{path} is not YAML text ({' '.join(str(error).split())}); save it as UTF-8") from None
    except RecursionError:
        raise BadInput(f"{path} is over the limit of {DEEPEST} levels or {MOST_VALUES:,} values; simplify it") from None


def _as_json(value: Any, depth: int, values: Iterator[int]) -> Any:
    """Counts as it goes, because a few lines of aliases can stand for billions of values."""
    if depth > DEEPEST or next(values) > MOST_VALUES:
        raise RecursionError
    if isinstance(value, dict):
        return {str(key): _as_json(item, depth + 1, values) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_as_json(item, depth + 1, values) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, str | int | float | None) else str(value)
