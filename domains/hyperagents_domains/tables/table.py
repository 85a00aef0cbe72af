"""A table in memory, and how rows of cells or records become one, whatever the file's format."""

import datetime
import functools
import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyperagents.domain import BadInput, Split

MOST_BYTES = 2 * 2**30
SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "val", "valid", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
# How far down the header may stand, below titles and notes.
HEADER_SEARCH_ROWS = 30


@dataclass(frozen=True, slots=True)
class Row:
    place: str
    """Where a person would look for it, such as "line 7"."""
    cells: dict[str, str]
    """By `column_key`."""

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column_key(column), "")


@dataclass(frozen=True)
class Table:
    columns: dict[str, str]
    """Names as written, by `column_key`."""
    rows: list[Row]


@functools.lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


def check_size(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise BadInput(f"data: {path.name} is over the limit of {MOST_BYTES >> 30} GiB, unpacked; give a sample of it")


def header_fit(cells: Iterable[str], wanted: Sequence[str]) -> tuple[int, bool]:
    """Orders rows by how much they look like the header: by the wanted names in them, then by being no mere title."""
    names = {column_key(cell[:200]) for cell in cells} - {""}
    return len(names & set(wanted)), len(names) > 1


def from_grid(grid: Iterable[tuple[str, list[str]]], wanted: Sequence[str], overflow_mend: str) -> Table:
    """The first row that is not blank is the header. Without all wanted columns, the rest is not read."""
    rows = ((place, cells) for place, cells in grid if any(cell.strip() for cell in cells))
    _, header = next(rows, ("", []))
    keys = [column_key(name) for name in header]
    if repeated := [name for name, key in zip(header, keys, strict=True) if key and keys.count(key) > 1]:
        raise BadInput(f"data: more than one column is named {repeated[0].strip()!r}; rename one")
    table = Table({key: name.strip() for key, name in zip(keys, header, strict=True) if key}, [])
    for place, cells in rows if set(wanted) <= table.columns.keys() else ():
        if any(cell.strip() for cell in cells[len(keys) :]):
            raise BadInput(f"data: {place} has {len(cells)} cells, but the header has {len(keys)}; {overflow_mend}")
        if cells != header:  # files that were joined repeat it
            table.rows.append(Row(place, {key: cell.strip() for key, cell in zip(keys, cells, strict=False) if key}))
    return table


def from_records(records: Iterable[tuple[str, Any]]) -> Table:
    table = Table({}, [])
    for place, record in records:
        if not isinstance(record, dict):
            raise BadInput(f"data: {place} is not a JSON object; write each row as one")
        cells = {column_key(name): as_text(value) for name, value in record.items()}
        if len(cells) < len(record):
            raise BadInput(f"data: {place} has keys that differ only in case or spacing; rename one")
        for key, name in zip(cells, record, strict=True):
            table.columns.setdefault(key, name.strip())
        if any(cells.values()):
            table.rows.append(Row(place, cells))
    return table


def as_text(value: Any) -> str:
    if value is None or value != value:  # data frames write a missing value as NaN
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # and one missing value turns a column of whole numbers into floats
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    if isinstance(value, bool | list | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return text.strip().encode(errors="replace").decode()  # JSON can spell half a character
