"""Finds the table or tables in a source, and reads each by its format."""

import re
from collections.abc import Mapping
from pathlib import Path

from hyperagents.domain import BadInput, Split, did_you_mean
from hyperagents_domains.tables.binary import read_parquet, read_workbook
from hyperagents_domains.tables.table import SPLIT_NAMES, Row, Table, check_size, column_key
from hyperagents_domains.tables.text import JSON_SUFFIXES, read_text_table

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", *JSON_SUFFIXES)
SPLIT_COLUMN = "split"


def read_table(path: Path, required: Mapping[str, str], sheet: str | None = None) -> Table:
    """`required` maps each column that must be there to the field that asks for it."""
    check_size(path, path.stat().st_size)
    wanted = [column_key(name) for name in required]
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"\xd0\xcf\x11\xe0":
        raise BadInput(f"data: {path.name} is an old or encrypted Excel file; save it as plain xlsx or CSV")
    if magic == b"PK\x03\x04":
        table = read_workbook(path, wanted, sheet)
    else:
        table = read_parquet(path) if magic == b"PAR1" else read_text_table(path, wanted)
    for name, field in required.items():
        if column_key(name) not in table.columns:
            mend = did_you_mean(name, list(table.columns.values()))
            raise BadInput(f"{field}: {path.name} has no column {name!r}; {mend}")
    return table


def read_splits(data: Path, required: Mapping[str, str], sheet: str | None = None) -> tuple[Table, list[Split] | None]:
    """One table, or a folder with files for each split. Gives each row's split, if the data fixes them."""
    files = [data] if data.is_file() else _tables_in(data)
    if len(files) == 1:
        table = read_table(files[0], required, sheet)
        is_fixed = SPLIT_COLUMN in table.columns and SPLIT_COLUMN not in map(column_key, required)
        return table, [_split_of(row) for row in table.rows] if is_fixed else None
    named = {file: split for file in files if (split := _split_in_name(file))}
    if "train" not in named.values():
        found = ", ".join(file.name for file in files[:10]) or "none"
        mend = "name one with subPath or key, or put train, validation and test in their names"
        raise BadInput(f"data: it is a folder with {len(files)} tables ({found}); {mend}")
    check_size(data, sum(file.stat().st_size for file in named))
    whole, splits = Table({}, []), list[Split]()
    for file, split in named.items():
        try:
            part = read_table(file, required, sheet)
        except BadInput as error:
            raise BadInput(f"{error} (in {file.name})") from None
        whole.columns.update(part.columns)
        whole.rows.extend(Row(f"{row.place} of {file.name}", row.cells) for row in part.rows)
        splits += [split] * len(part.rows)
    return whole, splits


def _tables_in(folder: Path) -> list[Path]:
    """Those at its top, or else one level down. Hidden files and Excel's lock files are none."""
    for pattern in ("*", "*/*"):
        files = [path for path in folder.glob(pattern) if path.suffix.lower() in SUFFIXES and path.is_file()]
        if tables := sorted(path for path in files if not path.name.startswith((".", "~$"))):
            return tables
    return []


def _split_in_name(file: Path) -> Split | None:
    found = {SPLIT_NAMES[word] for word in re.findall("[a-z]+", file.stem.lower()) if word in SPLIT_NAMES}
    return found.pop() if len(found) == 1 else None


def _split_of(row: Row) -> Split:
    if not (split := SPLIT_NAMES.get(row[SPLIT_COLUMN].casefold())):
        raise BadInput(f"data: {row.place} has the split {row[SPLIT_COLUMN]!r:.60}; write train, validation or test")
    return split
