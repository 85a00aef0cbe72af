"""Edits a manifest that is held as JSON."""

from collections.abc import Mapping
from typing import Any

from hyperagents.api.base import Json


def set_field(document: Json, field: str, value: object) -> None:
    """`field` is a path such as `spec.domains[0].data`. None removes the field."""
    *steps, last = field.replace("[", ".").replace("]", "").split(".")
    parent: Any = document
    for step in steps:
        parent = parent[int(step) if step.isdigit() else step]
    if value is None:
        parent.pop(last, None)
    else:
        parent[last] = value


def merged(usual: Json, given: Json) -> Json:
    both = (name for name in given if isinstance(given[name], Mapping) and isinstance(usual.get(name), Mapping))
    return usual | dict(given) | {name: merged(usual[name], given[name]) for name in both}
