"""A World whose objects reach the driver as they do in the operator: through its cache and its `observe`."""

import asyncio
from dataclasses import replace

from hyperagents.api.evaluation import Evaluation
from hyperagents.cluster.admission import Admission
from hyperagents.cluster.cache import Cache
from hyperagents.cluster.platform import ClusterPlatform
from hyperagents.cluster.settings import OperatorSettings
from hyperagents.reconcile.driver import Driver
from hyperagents.reconcile.state import GatewayState
from support.world import World

SETTINGS = OperatorSettings(namespaces=["default"], storage="s3://b", images={"registry": "r", "tag": "t"})


class CachedWorld(World):
    """Jobs, the gateway, the clock and the archive are still the World's."""

    def __init__(self, sizes=None, **spec):
        super().__init__(sizes, **spec)
        self.cache = Cache(lambda _: None)
        self.keep(self.run)
        self.restart()

    def restart(self):
        """A new operator, which lists every object."""
        self.cache, self.driver = Cache(lambda _: None), Driver(self)
        self.platform = ClusterPlatform(None, self.cache, Admission(), SETTINGS, "default")
        for each in (self.run, *self.generations.values(), *self.evaluations.values()):
            self.cache.take_event(each.kind, each.wire(), deleted=False)

    def keep(self, resource):
        kept = super().keep(resource)
        self.cache.take_event(kept.kind, kept.wire(), deleted=False)
        return kept

    def delete(self, resource):
        if isinstance(resource, Evaluation):
            del self.evaluations[resource.name]
        else:
            del self.generations[resource.spec.index]
        self.cache.take_event(resource.kind, resource.wire(), deleted=True)

    def observe(self, run):
        gateway = GatewayState(ready=self.gateway)
        return replace(self.platform.observe(run), now=self.now, jobs=dict(self.jobs), gateway=gateway)

    def step(self):
        asyncio.run(self.one_pass())

    async def one_pass(self):
        await self.driver.step(self.cache.of(("default", self.run.name), "EvolutionRun")[self.run.name].value)

    def reconcile(self):
        for _ in range(100):
            before = self.writes, self.gateway
            self.step()
            if (self.writes, self.gateway) == before:
                return
        raise AssertionError("the driver never comes to rest")


def grown(agents, **spec):
    """A search that is under way, with this many finished agents. One real child is repeated, with its Evaluations."""
    world = CachedWorld(**{"parallelism": 1, "generations": 1} | spec).play()
    child = world.generations[1]
    scorings = [each for each in world.evaluations.values() if each.name.startswith("trial-1-parity-stage")]
    for index in range(2, agents):
        metadata = child.metadata.but(name=f"trial-{index}", uid=f"agent-{index}")
        world.keep(child.but(metadata=metadata, spec=child.spec.but(index=index, parent=index // 2)))
        for each in scorings:
            name = each.name.replace("trial-1-", f"trial-{index}-")
            world.keep(each.but(metadata=each.metadata.but(name=name, uid=name), spec=each.spec.but(generation=index)))
    world.edit(generations=2 * agents)
    assert world.running
    return world
