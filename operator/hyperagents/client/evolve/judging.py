"""The arguments of `evolve` that are about traces and judges."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hyperagents.api.base import BadInput, Json
from hyperagents.api.spec import DomainSpec
from hyperagents.client.evolve.rows import as_json_lines
from hyperagents.domain.registry import make_domain
from hyperagents.inputs.init.traces import are_traces, controls_for
from hyperagents.runtime.scratch import scratch_folder

READING_OPTIONS = ("files", "sheet", "encoding", "columns")
TABLE_OPTIONS = ("label", "inputs", "scorer", "chat", "columns")
TRACE_OPTIONS = ("feedback", "approved", "sample", "agent")


def check_rubric(rubric: object, metric: object, options: Json) -> None:
    if rubric is None:
        return
    if not (isinstance(rubric, str) and rubric.strip()):
        raise BadInput("rubric: say in words what a good answer does, as in 'Resolves the request.'")
    if metric:
        raise BadInput("rubric: a judge grades by it, and `metric` grades too; give one of them")
    if "rubric" in options:
        raise BadInput("rubric: options has one too; give one of them")
    if options.get("scorer", "judge") != "judge":
        raise BadInput(f"rubric: a judge grades by it, and options has the scorer {options['scorer']!r}; remove one")


def reads_as_traces(data: Any, forced: bool | None, for_tables: Mapping[str, object], options: Json) -> bool:
    """`for_tables` are the arguments that only a table has, each None unless it was given."""
    given = [name for name, value in for_tables.items() if value is not None]
    given += [f"options[{name!r}]" for name in TABLE_OPTIONS if name in options]
    if forced and given:
        raise BadInput(f"{given[0]}: it is for a table, and traces=True says that the data is none; remove one")
    if forced is not None or given:
        return bool(forced)
    if any(name in options for name in TRACE_OPTIONS):
        return True
    if isinstance(data, str | os.PathLike):
        return os.path.exists(path := Path(data).expanduser()) and are_traces(path)
    return _are_rows_of_traces(data)


def has_column(data: Any, name: str, options: Json) -> bool:
    if isinstance(data, str) and re.match(r"https?://", data):
        fix = "name it as label, give label=None if it has none, or give traces=True"
        raise BadInput(f"label: only the run fetches this data, so it is not known whether it has a label; {fix}")
    return name in (each.strip().casefold() for each in _columns_of(data, options))


def only_column(data: Any, options: Json) -> list[str]:
    """A table with one column has no answer to hide."""
    columns = [name for name in _columns_of(data, options) if name.strip().casefold() != "split"]
    return columns if len(columns) == 1 else []


def _columns_of(data: Any, options: Json) -> list[str]:
    """Empty for an address, which is fetched only by the run."""
    if isinstance(data, str | os.PathLike):
        reading = {name: options[name] for name in READING_OPTIONS if name in options}
        table = make_domain(DomainSpec(name="labels", options=reading), None, "spec.domains[0]")
        return list(table.columns(path)) if os.path.exists(path := Path(data).expanduser()) else []
    if isinstance(data, list | tuple):
        return list(dict.fromkeys(str(name) for row in data if isinstance(row, Mapping) for name in row))
    return list(map(str, getattr(data, "column_names", getattr(data, "columns", ()))))


def trace_lines(data: Any) -> bytes:
    """Rows that JSON can hold are written just as they are."""
    try:
        return "".join(f"{json.dumps(dict(row), allow_nan=False)}\n" for row in data).encode() or as_json_lines(data)
    except (TypeError, ValueError, RecursionError):
        return as_json_lines(data)


def controls_of_traces(data: Any, options: Json) -> Sequence[str]:
    """An address is fetched only by the run, so no control is known to apply to it."""
    if isinstance(data, str | os.PathLike):
        return controls_for(path, options) if os.path.exists(path := Path(data).expanduser()) else []
    with scratch_folder() as folder:
        (path := folder / "rows.jsonl").write_bytes(trace_lines(data))
        return controls_for(path, options)


def _are_rows_of_traces(data: Any) -> bool:
    if "label" in (columns := _columns_of(data, {})) or not columns:
        return False
    try:
        lines = trace_lines(data)
    except BadInput:  # such as a table with images
        return False
    with scratch_folder() as folder:
        (path := folder / "rows.jsonl").write_bytes(lines)
        return are_traces(path)
