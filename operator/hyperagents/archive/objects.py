"""The copies of a run's objects that the archive keeps, from which the run can be read or rebuilt."""

import json
from dataclasses import dataclass

from hyperagents.api.base import BadInput, Json
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.generation import Generation
from hyperagents.api.run import EvolutionRun
from hyperagents.archive import layout
from hyperagents.archive.store import Bucket, Store, check_format, read, require, several


@dataclass(frozen=True)
class RunObjects:
    run: EvolutionRun
    generations: list[Generation]
    evaluations: list[Evaluation]

    def as_list(self) -> Json:
        items = [each.wire() for each in (self.run, *self.generations, *self.evaluations)]
        return {"apiVersion": "v1", "kind": "List", "metadata": {"resourceVersion": ""}, "items": items}


async def load_objects(bucket: Bucket) -> RunObjects:
    await check_format(bucket, bucket.location)
    if not (run := await read(bucket, layout.RUN, EvolutionRun)):
        raise BadInput(f"{bucket.location} holds no run yet; start it first")
    generations = await several(read(bucket, key, Generation) for key in await bucket.keys("objects/generations"))
    evaluations = await several(read(bucket, key, Evaluation) for key in await bucket.keys("objects/evaluations"))
    return RunObjects(
        run,
        sorted(filter(None, generations), key=lambda generation: generation.spec.index),
        sorted(filter(None, evaluations), key=lambda evaluation: (evaluation.spec.generation, evaluation.name)),
    )


async def load_report(store: Store, scores: layout.Scores) -> Json:
    """The domain's own figures for one agent on one split, or nothing if it was not scored there."""
    keys = await store.keys(scores.reports)
    return dict(json.loads(await require(store, keys[-1]))) if keys else {}
