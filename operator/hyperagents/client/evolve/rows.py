"""Rows, a DataFrame or an Arrow table, as JSON Lines."""

import json
import math
from collections.abc import Iterable, Mapping
from datetime import date, time
from decimal import Decimal
from typing import Any

from hyperagents.api.base import BadInput

# How pandas writes a missing value that is no float.
MISSING = ("<NA>", "NaT")


def as_json_lines(data: Any) -> bytes:
    lines = []
    for number, row in enumerate(_rows(data), 1):
        if not isinstance(row, Mapping):
            raise BadInput(f"data: row {number} is a {type(row).__name__}; make each row a dict from column to value")
        try:
            lines.append(json.dumps(_plain(row), ensure_ascii=False, allow_nan=False).encode())
        except (TypeError, ValueError, RecursionError) as error:
            raise BadInput(f"data: row {number} cannot be written as JSON ({error}); convert it to text") from None
    if not lines:
        raise BadInput("data: it has no rows; give it some")
    return b"\n".join(lines) + b"\n"


def _rows(data: Any) -> Iterable[Any]:
    for method in ("to_pylist", "to_dicts"):  # Arrow, polars
        if hasattr(data, method):
            return list(getattr(data, method)())
    if hasattr(data, "to_dict") and hasattr(data, "columns"):
        if len(set(map(str, data.columns))) < len(data.columns):
            raise BadInput("data: two columns have the same name; rename one")
        return list(data.to_dict("records"))
    if isinstance(data, Mapping) or not isinstance(data, Iterable):
        raise BadInput(f"data: a {type(data).__name__} is no table; give a list of dicts, a DataFrame or a file")
    return data


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(name): _plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return _plain(value.tolist())
    if (isinstance(value, float) and math.isnan(value)) or (not isinstance(value, str) and str(value) in MISSING):
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    return str(value) if isinstance(value, Decimal) else value
