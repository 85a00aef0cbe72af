"""Validation errors in words that name the field and the mend."""

import difflib
import json
import typing
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from hyperagents.api.base import BadInput

M = TypeVar("M", bound=BaseModel)
MOST_ERRORS = 10


def parse(model: type[M], data: Any, where: str = "") -> M:
    """Validates what a user wrote, as strictly as the API server would. `where` is the path of its field."""
    try:
        return model.model_validate_json(json.dumps(data), strict=True, by_alias=True, by_name=False)
    except ValidationError as error:
        lines = dict.fromkeys(_describe(model, detail, where) for detail in error.errors()[:MOST_ERRORS])
        raise BadInput("\n".join(lines)) from None


def did_you_mean(word: str, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(word, known, n=1)
    return f"did you mean {close[0]!r}?" if close else f"use one of: {', '.join(known[:40])}"


def _describe(model: type[BaseModel], detail: ErrorDetails, where: str) -> str:
    location = detail["loc"]
    path = (where + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)).lstrip(".")
    if detail["type"] == "extra_forbidden":
        known = _field_names(model, location[:-1])
        text = f"unknown field; {did_you_mean(str(location[-1]), known) if known else 'remove it'}"
    elif detail["type"] == "missing":
        text = "this field is required; add it"
    elif detail["type"] == "string_pattern_mismatch" and location[-1] == "name":
        text = f"{detail['input']!r:.80} is not a valid name; use lower-case letters and digits, with '-' between words"
    elif detail["type"] == "value_error":
        text = detail["msg"].removeprefix("Value error, ")
    else:
        shown = f", but is {detail['input']!r:.80}" if not isinstance(detail["input"], dict | list) else ""
        text = ("should be a mapping" if detail["type"] == "model_type" else detail["msg"]) + shown
    return f"{path}: {text}" if path else text


def _field_names(model: type[BaseModel], location: Sequence[int | str]) -> list[str]:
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
