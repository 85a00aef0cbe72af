"""The files in which a run's folder keeps the rows of an `evolve` call."""

from collections.abc import Sequence
from typing import Any

from hyperagents.api.base import Json
from hyperagents.api.spec import DomainSpec
from hyperagents.archive.tree import File, Tree
from hyperagents.client.evolve.judging import trace_lines
from hyperagents.client.evolve.rows import as_json_lines
from hyperagents.inputs.earlier_data import Earlier
from hyperagents.inputs.masked_data import masked_here
from hyperagents.runtime.scratch import scratch_folder

ROWS = "rows.jsonl"


def rows_as_files(data: Any, used: Sequence[str] | None, options: Json | None) -> Tree:
    """`options` are a table's, and None for traces."""
    images: Tree = {}
    rows = trace_lines(data) if options is None else as_json_lines(data, used, images, options)
    return images | {ROWS: File(rows)}


def masked(data: Tree, domain: DomainSpec, earlier: Earlier | None = None) -> Tree:
    """The rows as the run's folder may keep them."""
    with scratch_folder() as scratch:
        (scratch / ROWS).write_bytes(data[ROWS].content)
        content = masked_here(domain, None, scratch / ROWS, "spec.domains[0]", earlier)
    return data if content is None else {ROWS: File(content)}
