"""All that the search knows of one agent on train, from its stages and from screening."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from hyperagents.api.rounds import Round, Series
from hyperagents.api.run import PreparedDomain
from hyperagents.archive import layout
from hyperagents.archive.research import MOST_TASKS
from hyperagents.archive.store import Store, read, several
from hyperagents.archive.tasks import read_tasks
from hyperagents.archive.trials import StoredTrial, list_trials
from hyperagents.records.orders import EditResult, JobResult
from hyperagents.records.task import Task


class TrainScore(NamedTuple):
    task: str
    score: float
    is_pasted: bool


TaskKey = tuple[str, int]
"""A domain, and a position in its train split."""
Scores = Mapping[TaskKey, TrainScore]


async def edit_result(store: Store, job: str) -> EditResult:
    result = await read(store, layout.result(job), JobResult)
    return (result and result.edit) or EditResult()


async def scores_by_task(
    store: Store, commit: str, domains: Sequence[PreparedDomain], rounds: Sequence[Round]
) -> Scores:
    by_domain = {each.name: await train_scores(store, commit, each, rounds) for each in domains}
    return {(name, position): score for name, each in by_domain.items() for position, score in each.items()}


async def train_trials(store: Store, commit: str, domain: PreparedDomain, rounds: Sequence[Round]) -> list[StoredTrial]:
    """One for each task, in order, and up to MOST_TASKS of each round. A later round's trial takes precedence."""
    found: dict[int, StoredTrial] = {}
    for round in rounds:
        stored = await list_trials(store, Series(commit, round.name, domain.name, "train"))
        found |= {each.position: each for each in [s for s in stored if s.grading == domain.grading][:MOST_TASKS]}
    return [found[position] for position in sorted(found)]


async def train_tasks(store: Store, domain: PreparedDomain, positions: Collection[int]) -> dict[int, Task]:
    size = layout.TASKS_PER_CHUNK
    starts = sorted({position - position % size for position in positions})
    chunks = await several(read_tasks(store, domain, "train", range(start, start + size)) for start in starts)
    return {position: task for chunk in chunks for position, task in chunk.items() if position in positions}


async def train_scores(
    store: Store, commit: str, domain: PreparedDomain, rounds: Sequence[Round]
) -> dict[int, TrainScore]:
    """By position. Every edit asks this of dozens of agents, so the scores are cached in the archive.

    A trial's record never changes, so a cached score is never out of date.
    """
    stored, key = await train_trials(store, commit, domain, rounds), layout.train_scores(commit, domain.name)
    try:
        scores = {name: TrainScore(*each) for name, each in json.loads(await store.get(key) or b"{}").items()}
    except (ValueError, TypeError, AttributeError):  # a damaged cache is written again
        scores = {}
    if missing := [each for each in stored if each.key not in scores]:
        for each, trial in zip(missing, await several(each.trial(store) for each in missing), strict=True):
            scores[each.key] = TrainScore(trial.task, trial.score or 0, bool(trial.pasted))
        await store.put(key, json.dumps(scores).encode())
    return {each.position: scores[each.key] for each in stored}
