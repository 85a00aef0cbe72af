"""Reads a table as people save it. Every cell stays text, so that labels such as NA or 007 survive."""

import codecs
import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyperagents.domain import BadInput, did_you_mean

MOST_BYTES = 2 * 2**30
DELIMITERS = ",\t;|"
# How far down the header may stand, below titles and notes.
HEADER_SEARCH_ROWS = 30
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv", *JSON_SUFFIXES)
BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


@dataclass(frozen=True)
class Row:
    place: str
    """Where a person would look for it, such as "line 7"."""
    cells: dict[str, str]
    """By `column_key`."""


@dataclass(frozen=True)
class Table:
    columns: dict[str, str]
    """Names as written, by `column_key`."""
    rows: list[Row]


def column_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


def read_table(path: Path, required: dict[str, str]) -> Table:
    """`required` maps each column that must be there to the option that names it."""
    path = _the_table(path)
    if path.stat().st_size > MOST_BYTES:
        raise BadInput(f"data: {path.name} is over the limit of {MOST_BYTES >> 30} GiB; give a sample of it")
    text = _decode(path.read_bytes(), path.name)
    if not text.strip():
        raise BadInput(f"data: {path.name} is empty; give it a header and some rows")
    is_json = path.suffix.lower() in JSON_SUFFIXES or re.match(r'\s*(\[\s*)?\{\s*"', text)
    table = _from_json(text) if is_json else _from_delimited(text, [column_key(name) for name in required])
    for name, option in required.items():
        if column_key(name) not in table.columns:
            mend = did_you_mean(name, list(table.columns.values()))
            raise BadInput(f"options.{option}: {path.name} has no column {name!r}; {mend}")
    return table


def _the_table(path: Path) -> Path:
    if path.is_file():
        return path
    tables = sorted(entry for entry in path.iterdir() if entry.suffix.lower() in TABLE_SUFFIXES)
    if len(tables) != 1:
        found = ", ".join(table.name for table in tables[:10]) or "none"
        raise BadInput(f"data: it is a folder with {len(tables)} tables ({found}); name one with subPath or key")
    return tables[0]


def _decode(data: bytes, name: str) -> str:
    encoding = next((encoding for bom, encoding in BOMS if data.startswith(bom)), None)
    if not encoding and data[:200].count(0) > len(data[:200]) / 3:
        encoding = "utf-16-le" if data[1:200:2].count(0) > data[0:200:2].count(0) else "utf-16-be"
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        # Windows-1252 decodes nearly anything, so take it only where nothing suggests damaged UTF-8.
        if encoding or not data.decode(errors="ignore").isascii() or re.search(b"[\x81\x8d\x8f\x90\x9d]", data):
            line = data.count(b"\n", 0, error.start) + 1
            raise BadInput(f"data: line {line} of {name} is not readable text; save it as UTF-8 CSV") from None
        text = data.decode("cp1252")
    if "\0" in text:
        raise BadInput(f"data: {name} is not a text table; save it as UTF-8 CSV, TSV or JSON Lines")
    return text.removeprefix("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def _records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the line that it starts on."""
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        mend = 'put the whole cell in quotes, and write each quote inside it twice ("")'
        raise BadInput(f"data: the row at line {line} has a quote that does not close its cell; {mend}") from None


def _find_header(text: str, wanted: Sequence[str]) -> tuple[str, int]:
    """The delimiter and offset of the line with the most wanted names; among equals, the widest and first."""
    offset, options = 0, []
    for line in text[:1_000_000].split("\n", HEADER_SEARCH_ROWS)[:HEADER_SEARCH_ROWS]:
        for delimiter in DELIMITERS:
            names = {column_key(cell.strip(' "')) for cell in line.split(delimiter)} - {""}
            options.append((len(names & set(wanted)), len(names) > 1, -offset, len(names), delimiter))
        offset += len(line) + 1
    *_, negative_offset, _, delimiter = max(options)
    return delimiter, -negative_offset


def _from_delimited(text: str, wanted: Sequence[str]) -> Table:
    delimiter, offset = _find_header(text, wanted)
    records = _records("\n" * text.count("\n", 0, offset) + text[offset:], delimiter)
    _, header = next(records, (0, []))
    keys = [column_key(name) for name in header]
    if repeated := [name for name, key in zip(header, keys, strict=True) if key and keys.count(key) > 1]:
        raise BadInput(f"data: more than one column is named {repeated[0].strip()!r}; rename one")
    columns = {key: name.strip() for key, name in zip(keys, header, strict=True) if key}
    if not set(wanted) <= columns.keys():
        return Table(columns, [])
    rows = []
    for line, cells in records:
        if any(cell.strip() for cell in cells[len(keys) :]):
            mend = f"put quotes around cells that hold {delimiter!r}"
            raise BadInput(f"data: line {line} has {len(cells)} cells, but the header has {len(keys)}; {mend}")
        if cells != header:  # files that were joined repeat it
            rows.append(Row(f"line {line}", {key: cell.strip() for key, cell in zip(keys, cells, strict=False) if key}))
    return Table(columns, rows)


def _from_json(text: str) -> Table:
    decoder, records, position, line = json.JSONDecoder(), [], 0, 1
    while found := re.compile(r"\S").search(text, position):
        line += text.count("\n", position, found.start())
        try:
            value, position = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            raise BadInput(f"data: line {error.lineno} is not JSON ({error.msg}); mend it") from None
        except (ValueError, RecursionError):
            raise BadInput(f"data: line {line} is nested too deeply or has a huge number; simplify it") from None
        items = enumerate(value, 1) if isinstance(value, list) else None
        records += [(f"item {number}", item) for number, item in items] if items else [(f"line {line}", value)]
        line += text.count("\n", found.start(), position)
    columns: dict[str, str] = {}
    rows = []
    for place, record in records:
        if not isinstance(record, dict):
            raise BadInput(f"data: {place} is not a JSON object; write each row as one")
        cells = {column_key(name): _as_text(value) for name, value in record.items()}
        if len(cells) < len(record):
            raise BadInput(f"data: {place} has keys that differ only in case or spacing; rename one")
        columns |= {key: name.strip() for key, name in zip(cells, record, strict=True) if key not in columns}
        rows.append(Row(place, cells))
    return Table(columns, rows)


def _as_text(value: Any) -> str:
    text = "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="replace").decode()  # JSON can spell half a character
