"""A domain's tasks in the archive, as JSON Lines in small chunks."""

import hashlib
import json

from hyperagents.api.base import Split
from hyperagents.api.run import PreparedDomain
from hyperagents.archive import layout
from hyperagents.archive.store import Damaged, Store, required, several
from hyperagents.records.task import Task


async def read_tasks(store: Store, prepared: PreparedDomain, split: Split, positions: range) -> dict[int, Task]:
    size = layout.TASKS_PER_CHUNK
    numbers = range(positions.start // size, -(-positions.stop // size))

    async def chunk(number: int) -> list[Task]:
        key = layout.tasks(prepared.digest, split, number)
        tasks = await required(store, key, lambda data: [Task.from_wire(json.loads(t)) for t in data.splitlines()])
        if len(tasks) != min(size, prepared.sizes[split] - number * size):
            raise Damaged(key)
        return tasks

    tasks = enumerate((task for each in await several(map(chunk, numbers)) for task in each), numbers.start * size)
    return {position: task for position, task in tasks if position in positions}


async def read_attachment(store: Store, digest: str, own_digest: str) -> bytes:
    """`digest` is that of the data."""
    content = await required(store, key := layout.attachment(digest, own_digest), bytes)
    if hashlib.sha256(content).hexdigest() != own_digest:
        raise Damaged(key)
    return content
