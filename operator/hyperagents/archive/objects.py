"""The copies of a run's objects that the archive keeps, from which the run can be read or rebuilt."""

import json
from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property

from pydantic import ValidationError

from hyperagents.api.base import BadInput, Json
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.generation import Generation
from hyperagents.api.records import TaskResult
from hyperagents.api.run import EvolutionRun
from hyperagents.archive import layout
from hyperagents.archive.store import Bucket, M, Store, check_format, read, require, several


@dataclass(frozen=True)
class RunObjects:
    run: EvolutionRun
    generations: list[Generation]
    evaluations: list[Evaluation]

    @property
    def best(self) -> int:
        return self.run.status.best.generation if self.run.status.best else 0

    @cached_property
    def _by_index(self) -> dict[int, Generation]:
        return {each.spec.index: each for each in self.generations}

    def agent(self, index: int) -> Generation:
        if index not in self._by_index:
            raise BadInput(f"{self.run.name} has no agent {index}; `hyperagents get` lists its agents")
        return self._by_index[index]

    def ancestry(self, index: int) -> list[Generation]:
        """From the seed to this agent."""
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


async def _record(bucket: Bucket, key: str, model: type[M]) -> M | None:
    try:
        return await read(bucket, key, model)
    except ValidationError:
        raise BadInput(f"{bucket.location}/{key} is damaged; restore it from a backup") from None


async def load_objects(bucket: Bucket) -> RunObjects:
    await check_format(bucket, bucket.location)
    if not (run := await _record(bucket, layout.RUN, EvolutionRun)):
        raise BadInput(f"{bucket.location} holds no run yet; start it first")
    generations = await several(_record(bucket, key, Generation) for key in await bucket.keys("objects/generations"))
    evaluations = await several(_record(bucket, key, Evaluation) for key in await bucket.keys("objects/evaluations"))
    return RunObjects(
        run,
        sorted(filter(None, generations), key=lambda generation: generation.spec.index),
        sorted(filter(None, evaluations), key=lambda evaluation: (evaluation.spec.generation, evaluation.name)),
    )


async def load_results(
    store: Store, scores: layout.Scores, among: Container[int] | None = None
) -> dict[int, TaskResult]:
    """One agent's stored results on one split, by position."""
    stored = sorted(map(scores.position, filter(scores.is_result, await store.keys(scores.prefix))))
    positions = [position for position in stored if among is None or position in among]
    results = await several(require(store, scores.result(position)) for position in positions)
    return dict(zip(positions, map(TaskResult.model_validate_json, results), strict=True))


async def load_report(store: Store, scores: layout.Scores) -> Json:
    """The domain's own figures for one agent on one split, or nothing if it was not scored there."""
    keys = await store.keys(scores.reports)
    return dict(json.loads(await require(store, keys[-1]))) if keys else {}
