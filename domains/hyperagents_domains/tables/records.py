"""The rows of a JSON file: a line each, an array, or an array inside one object."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, TextIO

from hyperagents.domain import BadInput
from hyperagents_domains.tables.table import SPLIT_COLUMN, SPLIT_NAMES, WrittenFloat, column_key, listed

Records = Iterator[tuple[str, Any]]


def json_records(file: TextIO, wanted: Sequence[str]) -> Records:
    records = _top_records(file)
    first = list(islice(records, 2))
    if len(first) == 1 and isinstance(whole := first[0][1], dict) and not (wanted and _has(whole, wanted)):
        lists = {name: v for name, v in whole.items() if v and isinstance(v, list) and isinstance(v[0], dict)}
        if lists:
            return _wrapped({name: rows for name, rows in lists.items() if _has(rows[0], wanted)} or lists)
    return chain(first, records)


def _has(record: dict[str, Any], wanted: Sequence[str]) -> bool:
    return set(wanted) <= set(map(column_key, record))


def _wrapped(lists: dict[str, list[Any]]) -> Records:
    if len(lists) > 1 and not all(name.casefold() in SPLIT_NAMES for name in lists):
        raise BadInput(f"data: it has several lists of rows ({listed(list(lists))}); keep one, or name them as splits")
    for name, rows in lists.items():
        for position, row in enumerate(rows, 1):
            has_split = len(lists) > 1 and isinstance(row, dict)
            yield f"item {position} of {name!r:.60}", row | {SPLIT_COLUMN: name} if has_split else row


def _top_records(file: TextIO) -> Records:
    for number, line in enumerate(file, 1):
        if line.strip() in ("", "\x1a"):
            continue
        # A line that leaves its value open begins an array or an indented object, so the rest is read whole.
        is_whole = line.rstrip().endswith("}") and line.lstrip().startswith("{")
        for line_number, value in _json_values((line if is_whole else line + file.read()).rstrip("\x1a"), number):
            if isinstance(value, list):
                yield from ((f"item {position}", item) for position, item in enumerate(value, 1))
            else:
                yield f"line {line_number}", value


def _json_values(text: str, first_line: int) -> Iterator[tuple[int, Any]]:
    decoder, line, counted, position = json.JSONDecoder(parse_float=WrittenFloat), first_line, 0, 0
    while found := re.compile(r"\S").search(text, position):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        try:
            value, position = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            raise BadInput(f"data: line {first_line + error.lineno - 1} is not JSON ({error.msg}); mend it") from None
        except (ValueError, RecursionError):
            raise BadInput(f"data: line {line} is nested too deeply or has a huge number; simplify it") from None
        yield line, value
