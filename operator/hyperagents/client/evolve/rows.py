"""Rows, a DataFrame or an Arrow table, as JSON Lines."""

import json
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from hyperagents.api.base import BadInput, Json
from hyperagents.archive.tree import Tree
from hyperagents.client import images
from hyperagents.runtime.values import Opaque, arrow_rows, drop_midnights, plain

SAMPLE = 200


def as_json_lines(
    data: Any, used: Collection[str] | None = None, files: Tree | None = None, options: Json | None = None
) -> bytes:
    """`used` are the columns that become a task's text, if not all do.

    Images are added to `files`, and their cells get their paths there. `options` are the domain's.
    """
    given, rows = [], []
    for number, row in enumerate(_rows(data), 1):
        if not isinstance(row, Mapping):
            raise BadInput(f"data: row {number} is a {type(row).__name__}; make each row a dict from column to value")
        given.append(dict(row))  # a generator may yield one dict again and again
    if files is not None:
        _save_images(given, used, files, options or {})
    for number, row in enumerate(given, 1):
        try:
            rows.append(plain(row))
        except RecursionError:
            raise BadInput(f"data: row {number} holds itself, or is nested too deeply; simplify it") from None
        for name, value in rows[-1].items():
            if isinstance(value, Opaque) and (used is None or name in used):
                fix = "convert it to text, or leave that column out of inputs"
                raise BadInput(f"data: the column {name!r} of row {number} holds {value}, which has no text; {fix}")
    if not rows:
        raise BadInput("data: it has no rows; give it some")
    drop_midnights(rows)
    return "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows).encode(errors="replace")


def _save_images(rows: list[dict[Any, Any]], used: Collection[str] | None, files: Tree, options: Json) -> None:
    pictured = options["images"] if isinstance(options.get("images"), list) else None
    not_inputs = [options.get(role) for role in ("label", "id", "group")]
    for name in dict.fromkeys(name for row in rows for name in row):
        if str(name) in not_inputs or (used is not None and str(name) not in used):
            continue
        filled = [(number, row) for number, row in enumerate(rows, 1) if not images.is_empty(row.get(name))]
        sample = [row[name] for _, row in filled[:SAMPLE]]
        are_images = sum(all(map(images.is_given_image, images.items_of(cell))) for cell in sample) > len(sample) / 2
        if are_images if pictured is None else str(name) in pictured:
            for number, row in filled:
                row[name] = images.saved(row[name], files, f"under {name!r} in row {number}")


def _rows(data: Any) -> Iterable[Any]:
    if hasattr(data, "to_dicts"):  # polars
        data = data.to_arrow()
    if hasattr(data, "to_pylist") and hasattr(data, "column_names"):
        _check_names(data.column_names)
        return arrow_rows(data)
    if hasattr(data, "reset_index") and hasattr(data, "columns"):
        return _pandas_rows(data)
    if isinstance(data, Mapping) or not isinstance(data, Iterable):
        raise BadInput(f"data: a {type(data).__name__} is no table; give a list of dicts, a DataFrame or a file")
    return data


def _pandas_rows(frame: Any) -> list[dict[Any, Any]]:
    """A named index is a column. Values come from each column's own array, since `to_dict` changes their types."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    _check_names([*levels, *frame.columns])
    columns = {name: frame.index.get_level_values(name).array for name in levels}
    columns |= {name: column.array for name, column in frame.items()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _check_names(columns: Iterable[Any]) -> None:
    names = list(map(str, columns))
    if repeated := [name for name in names if names.count(name) > 1]:
        raise BadInput(f"data: more than one column is named {repeated[0]!r}; rename one")
