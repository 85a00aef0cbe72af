"""A table in memory, and how rows of cells or records become one, whatever the file's format."""

import functools
import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import Any

from hyperagents.domain import BadInput, Split
from hyperagents.domain.images import content_of, holds_image
from hyperagents.runtime.values import Moment, drop_midnights, plain

MOST_BYTES = 2 * 2**30
SPLIT_COLUMN = "split"
SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "val", "valid", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
# How far down the header may stand, below titles and notes.
HEADER_SEARCH_ROWS = 30


@dataclass(frozen=True)
class Reading:
    """What the user has said about the files. The rest is found out."""

    files: Sequence[str] | None = None
    sheet: str | None = None
    encoding: str | None = None
    columns: Sequence[str] | None = None

    def refuse(self, path: Path, *options: str) -> None:
        for option in options:
            if getattr(self, option):
                raise BadInput(f"options.{option}: it has no effect on a file such as {path.name}; remove it")


class FloatText(str):
    """A cell that the file holds as a floating-point number, so that we chose its spelling and the user did not."""

    __slots__ = ()


class TrimmedText(str):
    """A cell that had white space around it, which in a patch or a script is part of the meaning."""

    whole: str


class ImageCell(str):
    """A cell that holds images themselves. Its text has only their digests."""

    contents: list[bytes]
    is_list: bool


class WrittenFloat(float):
    """A number from JSON, which may have more digits than a float holds."""

    def __init__(self, written: str) -> None:
        self.written = written


@dataclass(frozen=True, slots=True)
class Row:
    place: str
    """Where a person would look for it, such as "line 7"."""
    cells: dict[str, str]
    """By `column_key`."""
    folder: str = ""
    """Where its table is within the data. Paths in cells start there."""

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column_key(column), "")

    def verbatim(self, column: str) -> str:
        return cell.whole if isinstance(cell := self[column], TrimmedText) else cell


@dataclass
class Table:
    columns: dict[str, str]
    """Names as written, by `column_key`."""
    rows: list[Row]
    form: str = ""
    """Its format and encoding, in words."""
    lacks_header: bool = False
    """If so, `columns` only shows how many columns there are."""
    origins: list[str] = field(default_factory=list)
    """A line for each file that was read."""
    notes: list[str] = field(default_factory=list)


@functools.lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


def split_in_name(name: str) -> Split | None:
    """The one split that a name such as `oos_train` has among its words."""
    found = {SPLIT_NAMES[word] for word in re.findall("[a-z]+", name.lower()) if word in SPLIT_NAMES}
    return found.pop() if len(found) == 1 else None


def check_size(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise BadInput(f"data: {path.name} is over the limit of {MOST_BYTES >> 30} GiB, unpacked; give a sample of it")


def header_fit(cells: Iterable[str], wanted: Sequence[str]) -> tuple[int, bool]:
    """How much a row looks like the header: how many wanted names it has, and whether it has more than one cell."""
    names = {column_key(cell[:200]) for cell in cells} - {""}
    return len(names & set(wanted)), len(names) > 1


def listed(names: Sequence[str], most: int = 10) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def from_grid(
    grid: Iterable[tuple[str, list[str]]],
    wanted: Sequence[str],
    columns: Sequence[str] | None,
    form: str,
    overflow_fix: str,
) -> Table:
    """Unless `columns` are given, the first row that is not blank is the header.

    Without all wanted columns, the rest is not read.
    """
    rows = ((place, cells) for place, cells in grid if any(cell.strip() for cell in cells))
    top = list(islice(rows, HEADER_SEARCH_ROWS))
    first = top[0][1] if top else []
    header = list(columns or first)
    keys = [column_key(name) for name in header]
    if columns and top and (width := max(len(cells) for _, cells in top)) < len(columns):
        raise BadInput(f"options.columns: it names {len(columns)} columns, but rows have {width}; name each once")
    has_header = not columns or [column_key(cell) for cell in first] == keys
    if (
        wanted
        and not columns
        and not set(wanted) & set(keys)
        and looks_like_data(first, [cells for _, cells in top[1:]])
    ):
        return Table({str(number): "" for number in range(len(first))}, [], form, lacks_header=True)
    if repeated := [name for name, key in zip(header, keys, strict=True) if key and keys.count(key) > 1]:
        raise BadInput(f"data: more than one column is named {repeated[0].strip()!r}; rename one")
    table = Table({key: name.strip() for key, name in zip(keys, header, strict=True) if key}, [], form)
    for place, cells in chain(top[has_header:], rows) if set(wanted) <= table.columns.keys() else ():
        if any(cell.strip() for cell in cells[len(keys) :]):
            named_by = "options.columns" if columns else "the header"
            raise BadInput(f"data: {place} has {len(cells)} cells, but {named_by} has {len(keys)}; {overflow_fix}")
        if cells != header:  # concatenated files repeat the header
            table.rows.append(Row(place, {key: _trimmed(cell) for key, cell in zip(keys, cells, strict=False) if key}))
    return table


def looks_like_data(first: Sequence[str], others: Sequence[Sequence[str]]) -> bool:
    """Whether the first row is data. A column's name seldom repeats below it, and is seldom a number or a sentence."""
    below = [cells for cells in others if cells != first]
    for column, cell in enumerate(cell.strip() for cell in first):
        comes_again = any(len(cells) > column and cells[column].strip() == cell for cells in below)
        if cell and (comes_again or re.fullmatch(r"[-+]?[\d.,]+", cell) or len(cell.split()) > 5):
            return True
    return False


def no_header(path: Path, width: int) -> BadInput:
    fix = f"name its {width} columns in order, as in columns: [text, label]"
    return BadInput(f"options.columns: {path.name} seems to have no header, only rows of data; {fix}")


def _trimmed(cell: str) -> str:
    if isinstance(cell, FloatText) or len(bare := cell.strip()) == len(cell):
        return cell
    trimmed = TrimmedText(bare)
    trimmed.whole = cell
    return trimmed


def from_records(records: Iterable[tuple[str, Any]], form: str) -> Table:
    table = Table({}, [], form)
    for place, record in records:
        if not isinstance(record, dict):
            raise BadInput(f"data: {place} is not a JSON object; write each row as one")
        try:
            cells = {column_key(name): _as_cell(value) for name, value in record.items()}
        except RecursionError:
            raise BadInput(f"data: {place} is nested too deeply; simplify it") from None
        if len(cells) < len(record):
            raise BadInput(f"data: {place} has keys that differ only in case or spacing; rename one")
        for key, name in zip(cells, record, strict=True):
            table.columns.setdefault(key, name.strip())
        if any(cells.values()):
            table.rows.append(Row(place, cells))
    drop_midnights(row.cells for row in table.rows)
    return table


def _as_cell(value: Any) -> str:
    items = value if isinstance(value, list) else [value]
    if isinstance(value, str) or not (items and all(map(holds_image, items))):
        return as_text(value)
    contents = list(map(content_of, items))
    cell = ImageCell(" ".join(f"sha256:{hashlib.sha256(each).hexdigest()}" for each in contents))
    cell.contents, cell.is_list = contents, items is value
    return cell


def as_text(value: Any) -> str:
    if (value := plain(value)) is None:
        return ""
    if isinstance(value, float):
        return FloatText(_float_text(value))
    if isinstance(value, Moment):
        return value
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, bool | list | dict) else str(value)
    return _trimmed(text.encode(errors="replace").decode())  # JSON can encode a lone surrogate


def _float_text(value: float) -> str:
    shortest = repr(float(value))
    # Up to 15 digits survive as a float, and an exponent of ten digits would be too much for Decimal too.
    written = value.written if isinstance(value, WrittenFloat) else ""
    if re.fullmatch(r"[-.\d]{16,}([eE][-+]?\d{1,9})?", written) and Decimal(written) != Decimal(shortest):
        return written
    # One missing value turns a data frame's column of whole numbers into floats.
    return str(int(Decimal(shortest))) if value.is_integer() else shortest
