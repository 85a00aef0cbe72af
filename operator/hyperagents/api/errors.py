"""Validation errors in words that name the field and the fix."""

import difflib
import json
import typing
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from hyperagents.api.agent import REQUIREMENT
from hyperagents.api.base import BadInput
from hyperagents.api.container import HOST
from hyperagents.api.sandbox import QUANTITY
from hyperagents.api.service import ADDRESS, ALLOWED

M = TypeVar("M", bound=BaseModel)
Location = Sequence[int | str]
MOST_ERRORS = 10
INT64 = range(-(2**63), 2**63)
# For each pattern, the description that an error shows in place of the regular expression.
FORMS = {
    HOST: "a host's name alone, with a port if it needs one, such as pypi.example.org or *.example.org:8080",
    ADDRESS: "an address with no password or query, such as http://search.tools:8080/api",
    ALLOWED: "a method and a path with no query, such as GET /search*",
    REQUIREMENT: "a package's name and versions, such as openai>=1, and no path, address or flag",
    QUANTITY: "a number with one of Kubernetes's units, such as 500m or 2Gi",
    r"^https?://": "an address that starts with http:// or https://",
    r"^3\.[0-9]{1,2}$": 'a version of Python 3 in quotes, such as "3.13"',
    r"^[0-9a-f]{64}$": "64 hexadecimal digits, in lower case",
}


def parse(model: type[M], data: Any, where: str = "") -> M:
    """Validates what a user wrote, as strictly as the API server would. `where` is the path of its field."""
    if location := next(_oversize_integers(data, ()), None):
        raise BadInput(f"{_path(where, location)}: this number does not fit in 64 bits; use a smaller one")
    try:
        return model.model_validate_json(json.dumps(data), strict=True, by_alias=True, by_name=False)
    except ValidationError as error:
        lines = dict.fromkeys(_describe(model, detail, where) for detail in error.errors()[:MOST_ERRORS])
        raise BadInput("\n".join(lines)) from None


def did_you_mean(word: str, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(word, known, n=1)
    return f"did you mean {close[0]!r}?" if close else f"use one of: {', '.join(known[:40])}"


def _oversize_integers(data: Any, location: Location) -> Iterator[Location]:
    if isinstance(data, int) and data not in INT64:
        yield location
    elif isinstance(data, dict):
        for key, value in data.items():
            yield from _oversize_integers(value, (*location, key))
    elif isinstance(data, list):
        for index, value in enumerate(data):
            yield from _oversize_integers(value, (*location, index))


def _path(where: str, location: Location) -> str:
    return (where + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)).lstrip(".")


def _describe(model: type[BaseModel], detail: ErrorDetails, where: str) -> str:
    location = detail["loc"]
    path = _path(where, location)
    if detail["type"] == "extra_forbidden":
        known = _field_names(model, location[:-1])
        text = f"unknown field; {did_you_mean(str(location[-1]), known) if known else 'remove it'}"
    elif detail["type"] == "missing":
        text = "this field is required; add it"
    elif detail["type"] == "string_pattern_mismatch" and location[-1] == "name":
        text = f"{detail['input']!r:.80} is not a valid name; use lower-case letters and digits, with '-' between words"
    elif form := FORMS.get(detail.get("ctx", {}).get("pattern", "")):
        text = f"{detail['input']!r:.80} will not do; write {form}"
    elif detail["type"] == "value_error":
        text = detail["msg"].removeprefix("Value error, ")
    else:
        shown = f", but is {detail['input']!r:.80}" if not isinstance(detail["input"], dict | list) else ""
        text = ("should be a mapping" if detail["type"] == "model_type" else detail["msg"]) + shown
    return f"{path}: {text}" if path else text


def _field_names(model: type[BaseModel], location: Location) -> list[str]:
    for part in location:
        fields = {field.alias or name: field for name, field in model.model_fields.items()}
        if part in fields:  # otherwise a list's index or a map's key
            model = next(_models_in(fields[str(part)].annotation), model)
    return [field.alias or name for name, field in model.model_fields.items()]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _models_in(argument)
