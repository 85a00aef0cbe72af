"""CSV and JSON tables. They are parsed as streams, so a large one is in memory only once."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TextIO

from hyperagents.domain import BadInput
from hyperagents.runtime.text import encoding_of
from hyperagents_domains.tables.records import json_records
from hyperagents_domains.tables.table import HEADER_SEARCH_ROWS, Reading, Table, from_grid, from_records, header_fit

DELIMITERS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "bars"}
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
BLOCK = 2**20


class _OpenQuote(BadInput):
    pass


def read_text_table(path: Path, wanted: Sequence[str], reading: Reading) -> Table:
    encoding = _known(reading.encoding or encoding_of(path.read_bytes()))
    try:
        table = _read(path, wanted, reading, encoding)
    except UnicodeError:
        fix = "save it as UTF-8 CSV, or set options.encoding to what it is in"
        raise BadInput(f"data: {_bad_line(path, encoding)} is not readable text in {encoding}; {fix}") from None
    table.form += f", in {encoding}"
    if not reading.encoding and not encoding.startswith("utf"):
        example = next((cell for row in table.rows for cell in row.cells.values() if not cell.isascii()), "")
        word = next((word for word in example.split() if not word.isascii()), "")
        table.notes.append(
            f"{path.name} is taken to be in {encoding}, which gives {word[:40]!r}; if wrong, set options.encoding"
        )
    return table


def _known(encoding: str) -> str:
    try:
        "".encode(encoding)  # which also refuses codecs that make no text, such as zip
    except (LookupError, ValueError):
        raise BadInput(f"options.encoding: {encoding!r:.60} is unknown; write one such as utf-8 or cp1251") from None
    return codecs.lookup(encoding).name


def _bad_line(path: Path, encoding: str) -> str:
    try:
        with path.open(encoding=encoding, errors="replace") as file:
            bad = (number for number, line in enumerate(file, 1) if "\N{REPLACEMENT CHARACTER}" in line)
            return f"line {next(bad, 1)} of {path.name}"
    except UnicodeError:  # utf-16 without its mark
        return path.name


def _read(path: Path, wanted: Sequence[str], reading: Reading, encoding: str) -> Table:
    with path.open(encoding="utf-8-sig" if encoding == "utf-8" else encoding) as file:
        start = file.read(BLOCK)
        file.seek(0)
        if not start.strip():
            raise BadInput(f"data: {path.name} is empty; give it a header and some rows")
        if "\0" in start.partition("\n")[0]:
            raise BadInput(f"data: {path.name} is not a table; save it as CSV, JSON Lines, xlsx or Parquet")
        if path.suffix.lower() in JSON_SUFFIXES or re.match(r'\s*(\[\s*)?\{\s*"|\s*\[\s*\[\s*"', start):
            return from_records(json_records(file, path, wanted, reading), "JSON")
        delimiter, titles = _find_header(start, wanted, reading.columns)
        form, fix = f"CSV with {DELIMITERS[delimiter]}", f"put quotes around cells that hold {delimiter!r}"
        try:
            return from_grid(_delimited_rows(file, delimiter, titles), wanted, reading.columns, form, fix)
        except _OpenQuote:
            file.seek(0)
            if not _is_plain_tsv(islice(file, titles, None)):
                raise
        file.seek(0)
        lines = islice(enumerate(file, 1), titles, None)
        return from_grid(((f"line {n}", line.split("\t")) for n, line in lines), wanted, reading.columns, form, fix)


def _is_plain_tsv(lines: Iterator[str]) -> bool:
    """Published TSV files often have no quoting: each line is a row, and a quote is a character like any other."""
    widths = {line.count("\t") for line in lines if line.strip()}
    return len(widths) == 1 and 0 not in widths


def _find_header(start: str, wanted: Sequence[str], columns: Sequence[str] | None) -> tuple[str, int]:
    """The delimiter, and the number of lines above the header. Among equal fits, the first and widest wins."""
    csv.field_size_limit(2**31 - 1)
    lines, options = [f"{line}\n" for line in start.split("\n")[:HEADER_SEARCH_ROWS]], []
    for delimiter in DELIMITERS:
        widths = _lines_by_width(lines, delimiter)
        if columns:
            options.append(((0, True), widths[len(columns)], 0, widths.total(), delimiter == "\t", delimiter))
            continue
        for number in range(len(lines)):
            cells = _row_at(lines[number:], delimiter)
            # If no wanted name is found, prefer a row that is as wide as most rows, which a title seldom is.
            fit = header_fit(cells, wanted)
            regularity = 0 if fit[0] else widths[len(cells)]
            options.append((fit, regularity, -number, len(cells), delimiter == ",", delimiter))
    _, _, negative_line, _, _, delimiter = max(options)
    return delimiter, -negative_line


def _lines_by_width(lines: Sequence[str], delimiter: str) -> Counter[int]:
    """Counts lines and not rows, since the wrong delimiter splits a row that has a line break in a cell."""
    reader, widths, counted = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), Counter[int](), 0
    for cells in reader:
        widths[len(cells)] += reader.line_num - counted if len(cells) > 1 else 0
        counted = reader.line_num
    return widths


def _row_at(lines: Sequence[str], delimiter: str) -> list[str]:
    """The row that begins at the first line. A column's name may have a line break or the delimiter in it."""
    try:
        return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return [cell.strip(' "\n') for cell in lines[0].split(delimiter)]


def _delimited_rows(file: TextIO, delimiter: str, titles: int) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(islice(file, titles, None), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = titles + 1
    try:
        for cells in reader:
            if cells != ["\x1a"]:  # the end-of-file mark of old Windows programs
                yield f"line {line}", cells
            line = titles + reader.line_num + 1
    except csv.Error:
        fix = 'put the whole cell in quotes, and write each quote inside it twice ("")'
        raise _OpenQuote(f"data: the row at line {line} has a quote that does not close its cell; {fix}") from None
