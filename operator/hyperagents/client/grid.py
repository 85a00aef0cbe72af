"""Scores as a grid: a row for each task of one split, and a column for each agent or control that was scored on it."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import chain
from statistics import fmean

from hyperagents.api.base import SPLITS, Split
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.generation import Generation
from hyperagents.api.records import JobResult
from hyperagents.api.trial import OWN_ROUNDS, Series
from hyperagents.archive import layout
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store, read, several
from hyperagents.archive.trials import load_graded
from hyperagents.client.wording import ANSWERERS
from hyperagents.search.policies import policy_of

Scores = dict[int, float]
"""By the task's position in its split. Each is the mean over the task's repeats."""


@dataclass(frozen=True)
class Column:
    key: str
    """`7` for agent 7, `7-ensemble` where its ensemble answers beside it, and `control-NAME`."""
    title: str
    agent: int | None
    series: tuple[Series, ...]
    """One for each repeat."""
    scored: int
    """How many tasks it has a score for, by the run's status."""
    evaluations: tuple[Evaluation, ...]
    revision: int


def sheets(objects: RunObjects) -> list[tuple[str, Split]]:
    """The domains and splits that have a grid."""
    every = ((domain.name, split) for domain in objects.run.spec.domains for split in SPLITS)
    met = {(name, split) for each in objects.generations for name, on in each.status.domains.items() for split in on}
    verdict = objects.run.status.verdict
    met |= {(each.name, "test") for each in (verdict.domains if verdict else ()) if each.tasks}
    return [sheet for sheet in every if sheet in met]


def columns_of(objects: RunObjects, domain: str, split: Split) -> list[Column]:
    policy = policy_of(objects.run.spec)
    staged = policy.traits.answerer
    finished: dict[tuple[int, str], list[Evaluation]] = defaultdict(list)
    for each in objects.evaluations:
        if each.status.phase == "Succeeded" and each.spec.domain == domain and split in each.spec.splits:
            finished[each.spec.generation, each.round].append(each)

    def column(agent: Generation, round: str, scored: int, repeats: int, key: str, title: str) -> Column:
        index, status = agent.spec.index, agent.status
        series = Series(str(status.commit), round, domain, split).repeated(repeats)
        owner = index if round in OWN_ROUNDS.values() else None
        return Column(key, title, owner, tuple(series), scored, tuple(finished[index, round]), status.revision)

    if split != "test":
        columns = []
        for agent in objects.generations:
            for answerer, table in agent.status.tables(staged).items():
                if (total := table.get(domain, {}).get(split)) and total.scored:
                    index, round = agent.spec.index, OWN_ROUNDS[answerer]
                    key = f"{index}" if answerer == staged else f"{index}-{answerer}"
                    repeats = max((each.spec.repeats or 1 for each in finished[index, round]), default=1)
                    title = f"Agent {index}{ANSWERERS[answerer].suffix}"
                    columns.append(column(agent, round, total.scored, repeats, key, title))
        return columns

    verdict, prepared = objects.run.status.verdict, objects.run.status.prepared
    assert verdict
    assert prepared
    tested = next(each for each in verdict.domains if each.name == domain)
    size, columns = (tested.tasks, verdict.repeats), []
    for index in dict.fromkeys([verdict.generation, 0]):
        answerer = policy.answerer_on_test(prepared.domain(domain), objects.agent(index).status)
        title = f"Agent {index}{ANSWERERS[answerer].suffix}"
        columns.append(column(objects.agent(index), OWN_ROUNDS[answerer], *size, str(index), title))
    # A control whose settings changed has run more than once, and the newest counts.
    ran = sorted(chain.from_iterable(finished.values()), key=lambda each: str(each.metadata.creation_timestamp))
    for name, each in {each.spec.control.name: each for each in ran if each.spec.control}.items():
        if name in (control.name for control in verdict.controls):
            columns.append(column(objects.agent(each.spec.generation), each.round, *size, f"control-{name}", name))
    return columns


class ScoreReader:
    """Remembers each column, so that following a run reads only the columns that are new or have grown."""

    def __init__(self) -> None:
        self._known: dict[tuple[Series, ...], tuple[Hashable, Scores]] = {}

    async def scores(self, store: Store, column: Column) -> Scores:
        state = column.scored, column.revision, tuple(each.status.revision for each in column.evaluations)
        if (known := self._known.get(column.series)) and known[0] == state:
            return known[1]
        scores = await _from_jobs(store, column)
        # A resumed run has none of the earlier Evaluations, but it has each task's own record.
        if len(scores) < column.scored:
            scores = await _from_trials(store, column)
        self._known[column.series] = state, scores
        return scores


async def _from_jobs(store: Store, column: Column) -> Scores:
    """A Job's result takes one read for hundreds of tasks."""
    split, scores = column.series[0].split, Scores()
    for evaluation in (each for each in column.evaluations if (each.spec.repeats or 1) == len(column.series)):
        jobs = (shard.finished_job for shard in evaluation.status.shards)
        results = [await read(store, layout.result(job), JobResult) for job in jobs if job]
        found = [score for each in results if each and each.shard for score in each.shard.scores.get(split, [])]
        if (total := evaluation.status.splits.get(split)) and len(found) == total.scored:
            scores |= dict(enumerate(found, evaluation.spec.tasks.offset if evaluation.spec.tasks else 0))
    return scores


async def _from_trials(store: Store, column: Column) -> Scores:
    tries: dict[int, list[float]] = defaultdict(list)
    for trials in await several(load_graded(store, series) for series in column.series):
        for position, trial in trials.items():
            tries[position].append(trial.score or 0)
    return {position: fmean(scores) for position, scores in tries.items()}
