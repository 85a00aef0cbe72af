"""Reads the line of runs that a successor continues."""

from hyperagents.archive import layout
from hyperagents.archive.store import Store, read
from hyperagents.records.line import Line


async def read_line(store: Store) -> Line:
    return await read(store, layout.LINE, Line) or Line()
