"""CSV and JSON tables. They are read as streams, so a large one is in memory only once."""

import codecs
import csv
import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from hyperagents.domain import BadInput
from hyperagents_domains.tables.table import HEADER_SEARCH_ROWS, Table, from_grid, from_records, header_fit

DELIMITERS = ",\t;|"
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
BLOCK = 2**20
BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text_table(path: Path, wanted: Sequence[str]) -> Table:
    try:
        with path.open(encoding=_encoding(path)) as file:
            start = file.read(BLOCK)
            file.seek(0)
            if not start.strip():
                raise BadInput(f"data: {path.name} is empty; give it a header and some rows")
            if "\0" in start.partition("\n")[0]:
                raise BadInput(f"data: {path.name} is not a table; save it as CSV, JSON Lines, xlsx or Parquet")
            if path.suffix.lower() in JSON_SUFFIXES or re.match(r'\s*(\[\s*)?\{\s*"', start):
                return from_records(_json_records(file))
            delimiter, titles = _find_header(start, wanted)
            mend = f"put quotes around cells that hold {delimiter!r}"
            return from_grid(_delimited_rows(file, delimiter, titles), wanted, mend)
    except UnicodeError:
        raise BadInput(f"data: {path.name} is not readable text; save it as UTF-8 CSV") from None


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(200)
        if marked := next((encoding for bom, encoding in BOMS if start.startswith(bom)), None):
            return marked
        if start.count(0) > len(start) / 3:
            return "utf-16-le" if start[1::2].count(0) > start[0::2].count(0) else "utf-16-be"
        file.seek(0)
        first_bad, has_utf8 = 0, False
        for number, line in enumerate(file, 1):
            try:
                has_utf8 |= not line.isascii() and bool(line.decode())
            except UnicodeDecodeError:
                first_bad = first_bad or number
            # Windows-1252 decodes nearly anything, so take it only where nothing suggests damaged UTF-8.
            if first_bad and has_utf8:
                raise BadInput(f"data: line {first_bad} of {path.name} is not readable text; save it as UTF-8 CSV")
    return "cp1252" if first_bad else "utf-8-sig"


def _find_header(start: str, wanted: Sequence[str]) -> tuple[str, int]:
    """The delimiter, and the number of lines above the header. Among equal fits, the first and widest wins."""
    options = []
    for number, line in enumerate(start.split("\n")[:HEADER_SEARCH_ROWS]):
        for delimiter in DELIMITERS:
            cells = [cell.strip(' "') for cell in line.split(delimiter)]
            options.append((header_fit(cells, wanted), -number, len(cells), delimiter == ",", delimiter))
    _, negative_line, _, _, delimiter = max(options)
    return delimiter, -negative_line


def _delimited_rows(file: TextIO, delimiter: str, titles: int) -> Iterator[tuple[str, list[str]]]:
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(islice(file, titles, None), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = titles + 1
    try:
        for cells in reader:
            if cells != ["\x1a"]:  # old Windows programs end a file so
                yield f"line {line}", cells
            line = titles + reader.line_num + 1
    except csv.Error:
        mend = 'put the whole cell in quotes, and write each quote inside it twice ("")'
        raise BadInput(f"data: the row at line {line} has a quote that does not close its cell; {mend}") from None


def _json_records(file: TextIO) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(file, 1):
        if line.strip() in ("", "\x1a"):
            continue
        # A line that leaves its value open begins an array or an indented object, so the rest is read whole.
        text = line if line.rstrip().endswith("}") and line.lstrip().startswith("{") else line + file.read()
        for line_number, value in _json_values(text.rstrip("\x1a"), number):
            if isinstance(value, list):
                yield from ((f"item {position}", item) for position, item in enumerate(value, 1))
            else:
                yield f"line {line_number}", value


def _json_values(text: str, first_line: int) -> Iterator[tuple[int, Any]]:
    decoder, line, counted, position = json.JSONDecoder(), first_line, 0, 0
    while found := re.compile(r"\S").search(text, position):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        try:
            value, position = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            raise BadInput(f"data: line {first_line + error.lineno - 1} is not JSON ({error.msg}); mend it") from None
        except (ValueError, RecursionError):
            raise BadInput(f"data: line {line} is nested too deeply or has a huge number; simplify it") from None
        yield line, value
