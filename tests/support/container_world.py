"""A world whose tasks have containers of their own."""

import asyncio
from itertools import cycle, islice

from hyperagents.api.container import Container, TaskContainers
from hyperagents.archive.containers import save_containers
from hyperagents.domain import Dataset, Task
from hyperagents.inputs.task_images import summary_of
from hyperagents.records.orders import PrepareOrder
from support.world import World

IMAGE = "example/image@sha256:" + "a" * 64


class ContainerWorld(World):
    containers = (
        TaskContainers(
            agent=Container(image=IMAGE, cpus=2, memory_mb=300, storage_mb=100),
            verifier=Container(image=IMAGE.replace("a" * 64, "b" * 64), memory_mb=200),
        ),
    )
    """The tasks of each split take these in turn."""
    most_at_once = 0

    async def start_job(self, run, name, order):
        await super().start_job(run, name, order)
        self.most_at_once = max(self.most_at_once, len(self.running))

    def good_result(self, order):
        result = super().good_result(order)
        if not isinstance(order.work, PrepareOrder):
            return result
        table = {split: list(islice(cycle(self.containers), size)) for split, size in self.sizes.items()}
        asyncio.run(save_containers(self, "d", table))
        tasks = {split: [Task("t", {}, containers=each) for each in table[split]] for split in table}
        domains = [domain.but(containers=summary_of(Dataset(tasks), "")) for domain in result.prepared.domains]
        return result.but(prepared=result.prepared.but(domains=domains))
