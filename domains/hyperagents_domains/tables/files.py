"""Finds the table or tables in a source, and reads each by its format."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from hyperagents.domain import BadInput, Split, did_you_mean
from hyperagents_domains.tables.binary import read_parquet, read_workbook
from hyperagents_domains.tables.table import (
    SPLIT_COLUMN,
    SPLIT_NAMES,
    Reading,
    Row,
    Table,
    check_size,
    column_key,
    listed,
    no_header,
)
from hyperagents_domains.tables.text import JSON_SUFFIXES, read_text_table

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", *JSON_SUFFIXES)
# What data set hubs put beside the tables.
METADATA = ("dataset_info.json", "dataset_infos.json", "dataset_dict.json", "metadata.json", "state.json")
AS_FOUND = Reading()


class MissingColumn(BadInput):
    pass


def read_table(path: Path, required: Mapping[str, str], reading: Reading = AS_FOUND) -> Table:
    """`required` maps each column that must be there to the field that asks for it."""
    check_size(path, path.stat().st_size)
    wanted = [column_key(name) for name in required]
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"\xd0\xcf\x11\xe0":
        raise BadInput(f"data: {path.name} is an old or encrypted Excel file; save it as plain xlsx or CSV")
    if magic == b"PK\x03\x04":
        reading.refuse(path, "encoding")
        table = read_workbook(path, wanted, reading)
    elif magic == b"PAR1":
        reading.refuse(path, "encoding", "columns")
        table = read_parquet(path)
    else:
        table = read_text_table(path, wanted, reading)
    for name, field in required.items():
        if column_key(name) in table.columns:
            continue
        if table.lacks_header:
            raise no_header(path, len(table.columns))
        fix = did_you_mean(name, list(table.columns.values()))
        raise MissingColumn(f"{field}: {path.name} has no column {name!r}; {fix}")
    return table


def read_splits(
    data: Path, required: Mapping[str, str], reading: Reading = AS_FOUND
) -> tuple[Table, list[Split] | None]:
    """One table, or a folder with files for each split. Gives each row's split, if the data fixes them."""
    if data.is_file():
        reading.refuse(data, "files")
        return _read_whole(data, data.name, required, reading)
    present = _tables_in(data)
    files = _matching(present, reading.files) if reading.files else _uppermost(present)
    named = {file: split for file in files if (split := _split_in_path(file))}
    fixed: list[Split] | None
    if len(files) == 1:
        table, fixed = _read_whole(data / files[0], files[0], required, reading)
    elif named and (len(named) == len(files) or ("train" in named.values() and not reading.files)):
        table, fixed = _read_parts(data, named, required, reading)
        files = list(named)
    else:
        fix = "name one with subPath or key, or put train, validation and test in their names or their folders' names"
        raise BadInput(f"data: it is a folder with {len(files)} tables ({listed(files) or 'none'}); {fix}")
    if not reading.files and (unread := [file for file in present if file not in files]):
        table.notes.append(f"it reads {listed(files, 4)}, and not {listed(unread, 4)}")
    return table, fixed


def _read_whole(
    path: Path, name: str, required: Mapping[str, str], reading: Reading
) -> tuple[Table, list[Split] | None]:
    table = read_table(path, required, reading)
    if folder := posixpath.dirname(name):
        table.rows = [Row(row.place, row.cells, folder) for row in table.rows]
    table.origins.append(f"{name}: {len(table.rows):,} rows, {table.form}")
    if SPLIT_COLUMN in table.columns and SPLIT_COLUMN not in map(column_key, required):
        return table, [_split_of(row) for row in table.rows]
    if _split_in_path(name):
        table.notes.append(f"{name} is the only table, so its rows are split again into train, validation and test")
    return table, None


def _read_parts(
    folder: Path, named: Mapping[str, Split], required: Mapping[str, str], reading: Reading
) -> tuple[Table, list[Split]]:
    check_size(folder, sum((folder / file).stat().st_size for file in named))
    whole, splits = Table({}, []), list[Split]()
    for split in dict.fromkeys(named.values()):
        if len(joined := [file for file in named if named[file] == split]) > 1 and not reading.files:
            whole.notes.append(f"the {split} split joins {listed(joined, 4)}; to read fewer, set options.files")
    for file, split in named.items():
        try:
            part = read_table(folder / file, required, reading)
        except BadInput as error:
            raise BadInput(f"{error} (in {file})") from None
        whole.columns.update(part.columns)
        whole.rows.extend(Row(f"{row.place} of {file}", row.cells, posixpath.dirname(file)) for row in part.rows)
        whole.origins.append(f"{file}: {len(part.rows):,} {split} rows, {part.form}")
        whole.notes.extend(part.notes)
        splits += [split] * len(part.rows)
    return whole, splits


def _tables_in(folder: Path) -> list[str]:
    """The tables in the folder and up to two levels below it, without hidden files and Excel's lock files."""
    found = (path for pattern in ("*", "*/*", "*/*/*") for path in folder.glob(pattern))
    files = (path.relative_to(folder) for path in found if path.suffix.lower() in SUFFIXES and path.is_file())
    hidden = (".", "~$", "__MACOSX")
    return [file.as_posix() for file in sorted(files) if not any(part.startswith(hidden) for part in file.parts)]


def _uppermost(files: Sequence[str]) -> list[str]:
    tables = [file for file in files if Path(file).name not in METADATA] or files
    depth = min((file.count("/") for file in tables), default=0)
    return [file for file in tables if file.count("/") == depth]


def _matching(files: Sequence[str], patterns: Sequence[str]) -> list[str]:
    found = {pattern: {f for f in files if f == pattern or fnmatchcase(f, pattern)} for pattern in patterns}
    for pattern, matches in found.items():
        if not matches:
            raise BadInput(f"options.files: {pattern!r} matches no table; {did_you_mean(pattern, list(files))}")
    return [file for file in files if any(file in matches for matches in found.values())]


def _split_in_path(file: str) -> Split | None:
    """The split that the file's name says, or else the nearest folder's name."""
    for name in (Path(file).stem, *reversed(Path(file).parts[:-1])):
        if found := {SPLIT_NAMES[word] for word in re.findall("[a-z]+", name.lower()) if word in SPLIT_NAMES}:
            return found.pop() if len(found) == 1 else None
    return None


def _split_of(row: Row) -> Split:
    if not (split := SPLIT_NAMES.get(row[SPLIT_COLUMN].casefold())):
        raise BadInput(f"data: {row.place} has the split {row[SPLIT_COLUMN]!r:.60}; write train, validation or test")
    return split
