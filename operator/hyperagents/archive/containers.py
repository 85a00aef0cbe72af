"""Stores each task's containers, with images pinned by digest, separately from the tasks' hidden parts."""

from pydantic import TypeAdapter

from hyperagents.api.base import Split
from hyperagents.api.container import TaskContainers
from hyperagents.archive import layout
from hyperagents.archive.store import Store, required

ContainerTable = dict[Split, list[TaskContainers]]


async def save_containers(store: Store, digest: str, table: ContainerTable) -> None:
    await store.put(layout.containers(digest), TypeAdapter(ContainerTable).dump_json(table, exclude_defaults=True))


async def read_containers(store: Store, digest: str) -> ContainerTable:
    return await required(store, layout.containers(digest), TypeAdapter(ContainerTable).validate_json)
