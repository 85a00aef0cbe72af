"""The rows of a JSON file: a line each, an array, or a table inside one object."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from hyperagents.domain import BadInput
from hyperagents_domains.tables.layouts import Record, Records, records_within
from hyperagents_domains.tables.table import (
    HEADER_SEARCH_ROWS,
    SPLIT_COLUMN,
    Reading,
    WrittenFloat,
    as_text,
    column_key,
    looks_like_data,
    no_header,
)


def json_records(file: TextIO, path: Path, wanted: Sequence[str], reading: Reading) -> Iterator[tuple[str, Any]]:
    records = _top_records(file)
    first = list(islice(records, 2))
    within = records_within(first[0].row, wanted) if len(first) == 1 and isinstance(first[0].row, dict) else None
    records = within or chain(first, records)
    top = list(islice(records, HEADER_SEARCH_ROWS))
    if top and isinstance(top[0].row, list):
        records = _with_names(top, records, path, wanted, reading.columns)
    else:
        reading.refuse(path, "columns")
        records = chain(top, records)
    for place, row, split in records:
        yield place, row | {SPLIT_COLUMN: split} if split and isinstance(row, dict) else row


def _with_names(
    top: Sequence[Record], rest: Records, path: Path, wanted: Sequence[str], columns: Sequence[str] | None
) -> Records:
    """Rows that are lists of cells. Unless `columns` are given, the first is the header."""
    first, *others = ([as_text(cell) for cell in each.row] for each in top if isinstance(each.row, list))
    keys = list(map(column_key, first))
    if not columns and not set(wanted) & set(keys) and (top[0].split or looks_like_data(first, others)):
        raise no_header(path, len(first))
    names = list(columns or first)
    if len(set(names)) < len(names):
        raise BadInput(f"data: more than one column is named {max(names, key=names.count)!r}; rename one")
    for record in chain(top[keys == list(map(column_key, names)) :], rest):
        if not isinstance(record.row, list) or len(record.row) != len(names):
            raise BadInput(f"data: {record.place} is not a list of {len(names)} cells, one for each column; fix it")
        yield record._replace(row=dict(zip(names, record.row, strict=True)))


def _top_records(file: TextIO) -> Records:
    for number, line in enumerate(file, 1):
        if line.strip() in ("", "\x1a"):
            continue
        # A line that leaves its value open begins an array or an indented object, so the rest is read whole.
        is_whole = line.rstrip().endswith("}") and line.lstrip().startswith("{")
        for line_number, value in _json_values((line if is_whole else line + file.read()).rstrip("\x1a"), number):
            if isinstance(value, list) and all(isinstance(item, dict | list) for item in value[:1]):
                yield from (Record(f"item {position}", item) for position, item in enumerate(value, 1))
            else:
                yield Record(f"line {line_number}", value)


def _json_values(text: str, first_line: int) -> Iterator[tuple[int, Any]]:
    decoder, line, counted, position = json.JSONDecoder(parse_float=WrittenFloat), first_line, 0, 0
    while found := re.compile(r"\S").search(text, position):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        try:
            value, position = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            raise BadInput(f"data: line {first_line + error.lineno - 1} is not JSON ({error.msg}); fix it") from None
        except (ValueError, RecursionError):
            raise BadInput(f"data: line {line} is nested too deeply or has a huge number; simplify it") from None
        yield line, value
