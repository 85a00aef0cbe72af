"""A domain's tasks in the archive, as JSON Lines in small chunks."""

import json

from hyperagents.api.base import Split
from hyperagents.api.run import PreparedDomain
from hyperagents.api.task import Task
from hyperagents.archive import layout
from hyperagents.archive.store import Store, require, several


async def read_tasks(store: Store, prepared: PreparedDomain, split: Split, positions: range) -> dict[int, Task]:
    size = layout.TASKS_PER_CHUNK
    numbers = range(positions.start // size, -(-positions.stop // size))
    chunks = await several(require(store, layout.tasks(prepared.digest, split, number)) for number in numbers)
    lines = enumerate((line for chunk in chunks for line in chunk.splitlines()), numbers.start * size)
    return {position: Task(**json.loads(line)) for position, line in lines if position in positions}
