"""Converts a user's Python values to JSON values, whether they come from a DataFrame or from a file.

A value that JSON has no type for becomes the text that the user sees when they print it.
"""

import math
import re
from collections.abc import Iterable, Mapping, MutableMapping, Set
from datetime import datetime, timedelta
from typing import Any

# How pandas writes a missing value that is no float.
MISSING = ("<NA>", "NaT")
MIDNIGHT = " 00:00:00"


class Moment(str):
    """A date with its time of day, or a duration."""

    __slots__ = ()


class Opaque(str):
    """Stands for an object that prints only its address. The text is the name of the object's type."""

    __slots__ = ()


def plain(value: Any) -> Any:
    if value is None or type(value) in (str, int, bool):
        return value
    if hasattr(value, "dtype") and hasattr(value, "tolist"):
        return _from_numpy(value)
    if isinstance(value, float):
        return None if math.isnan(value) else value if math.isfinite(value) else str(value)
    if isinstance(value, str | int):  # such as a member of an enum
        return value
    if isinstance(value, Mapping):
        return {str(plain(name)): plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple | Set):
        return list(map(plain, sorted(value, key=str) if isinstance(value, Set) else value))
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    if (text := str(value)) in MISSING:
        return None
    if re.fullmatch(r"<.* at 0x[0-9a-fA-F]+>", text):
        return Opaque(f"<{type(value).__name__}>")
    return Moment(text) if isinstance(value, datetime | timedelta) else text


def _from_numpy(value: Any) -> Any:
    if getattr(value, "ndim", 1):
        return [plain(each) for each in value]
    kind = getattr(value.dtype, "kind", "")
    if kind == "f":  # a float32 that prints as 0.1 is 0.10000000149 as a float
        return plain(float(str(value)))
    if kind in ("M", "m"):  # nanoseconds would come out as an int
        return plain(value.astype(f"{kind}8[us]").item())
    return plain(value.tolist())


def arrow_rows(table: Any) -> list[dict[str, Any]]:
    """The rows of an Arrow table or batch."""
    columns = {
        name: (column.cast("string").cast("float64") if column.type == "float32" else column).to_pylist()
        for name, column in zip(table.column_names, table.columns, strict=True)
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def drop_midnights(rows: Iterable[MutableMapping[str, Any]]) -> None:
    """Shows only the dates in a column in which every time is midnight, as pandas does."""
    moments = [(row, name, value) for row in rows for name, value in row.items() if isinstance(value, Moment)]
    with_times = {name for _, name, value in moments if not value.endswith(MIDNIGHT)}
    for row, name, value in moments:
        row[name] = str(value) if name in with_times else value.removesuffix(MIDNIGHT)
