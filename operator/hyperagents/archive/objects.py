"""The copies of a run's objects that the archive keeps, from which the run can be read or rebuilt."""

from dataclasses import dataclass
from functools import cached_property

from hyperagents.api.base import BadInput, Json
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.generation import Generation
from hyperagents.api.run import EvolutionRun
from hyperagents.archive import layout
from hyperagents.archive.steering_repair import read_run
from hyperagents.archive.store import Bucket, check_format, parsed, read, several
from hyperagents.search.best import with_best
from hyperagents.search.inventory import Inventory
from hyperagents.search.policies import policy_of
from hyperagents.search.policy import Population
from hyperagents.search.quarantine import quarantined
from hyperagents.search.scores import with_own_score


@dataclass(frozen=True)
class RunObjects:
    run: EvolutionRun
    generations: list[Generation]
    evaluations: list[Evaluation]

    @property
    def best(self) -> int:
        return self.run.status.best.generation if self.run.status.best else 0

    @property
    def has_better_task_agent(self) -> bool:
        return bool(self.best and self.agent(self.best).task_agent)

    @cached_property
    def quarantined(self) -> frozenset[int]:
        """The quarantined agents and their descendants."""
        return quarantined(Inventory(self.generations), self.run.spec.steering.quarantine)

    def up_to_date(self) -> "RunObjects":
        """Recomputes each agent's score and the best agent, as an engine would now.

        The stored values may come from an earlier release, or from before the run was last steered.
        """
        run, policy = self.run, policy_of(self.run.spec)
        if not run.status.prepared:
            return self
        domains = run.status.prepared.searched
        agents = [each.but(status=with_own_score(each.status, policy, domains)) for each in self.generations]
        if run.status.best and any(each.spec.index == 0 and each.status.outcome for each in agents):
            population = Population(domains, Inventory(agents), quarantined=self.quarantined)
            run = run.but(status=with_best(run.status, policy, population))
        return RunObjects(run, agents, self.evaluations)

    @property
    def children_wanted(self) -> int:
        """Edits that a person added do not count against `spec.generations`."""
        return self.run.spec.generations + sum(each.spec.added is not None for each in self.generations)

    @cached_property
    def _by_index(self) -> dict[int, Generation]:
        return {each.spec.index: each for each in self.generations}

    def agent(self, index: int) -> Generation:
        if index not in self._by_index:
            raise BadInput(f"{self.run.name} has no agent {index}; `hyperagents get` lists its agents")
        return self._by_index[index]

    def ancestry(self, index: int) -> list[Generation]:
        """The agents from the seed down to this one."""
        line = [self.agent(index)]
        while (parent := line[-1].spec.parent) is not None:
            line.append(self.agent(parent))
        return line[::-1]

    def lineage(self, index: int) -> list[str]:
        if not (status := self.agent(index).status).commit:
            raise BadInput(f"agent {index} has no commit, since it is {status.outcome or status.phase}; name another")
        return [str(each.status.commit) for each in self.ancestry(index)]

    def as_list(self) -> Json:
        items = [each.wire() for each in (self.run, *self.generations, *self.evaluations)]
        return {"apiVersion": "v1", "kind": "List", "metadata": {"resourceVersion": ""}, "items": items}


async def load_run(bucket: Bucket) -> EvolutionRun:
    """As it was stored. `load_objects` also brings its best agent up to date."""
    await check_format(bucket, bucket.location)
    if (stored := await bucket.get(layout.RUN)) is None:
        raise BadInput(f"{bucket.location} holds no run yet; start it first")
    return parsed(layout.RUN, stored, read_run)


async def load_objects(bucket: Bucket) -> RunObjects:
    run = await load_run(bucket)
    generations = await several(read(bucket, key, Generation) for key in await bucket.keys("objects/generations"))
    evaluations = await several(read(bucket, key, Evaluation) for key in await bucket.keys("objects/evaluations"))
    return RunObjects(
        run,
        sorted(filter(None, generations), key=lambda generation: generation.spec.index),
        sorted(filter(None, evaluations), key=lambda evaluation: (evaluation.spec.generation, evaluation.name)),
    ).up_to_date()
