"""Scores as a grid: a row for each task of one split, and a column for each agent or control that was scored on it."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from hyperagents.api.base import SPLITS, Split
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.generation import Generation
from hyperagents.api.rounds import SCREENING, Round, Series
from hyperagents.archive import layout
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store, read, several
from hyperagents.archive.trials import load_graded
from hyperagents.client.wording import ROUND_WORDS
from hyperagents.records.orders import JobResult
from hyperagents.search.policies import policy_of

Scores = dict[int, float]
"""By the task's position in its split. Each is the mean over all tries of the task."""


@dataclass(frozen=True)
class Part:
    """Some of a column's trials: those of its stages, of screening, or of one Evaluation of a user's."""

    series: tuple[Series, ...]
    """One for each repeat."""
    scored: int | None
    """How many tasks have a score, if the run's status says."""
    evaluations: tuple[Evaluation, ...]
    revision: int


@dataclass(frozen=True)
class Column:
    key: str
    """`7` for agent 7, `7-ensemble` where its ensemble answers beside it, and `control-NAME`."""
    title: str
    agent: int | None
    parts: tuple[Part, ...]

    @property
    def series(self) -> list[Series]:
        return [series for each in self.parts for series in each.series]


def sheets(objects: RunObjects) -> list[tuple[str, Split]]:
    """The domains and splits that have a grid."""
    every = ((domain.name, split) for domain in objects.run.spec.domains for split in SPLITS)
    scored = {(name, split) for each in objects.generations for name, on in each.status.domains.items() for split in on}
    verdict = objects.run.status.verdict
    scored |= {(each.name, "test") for each in (verdict.domains if verdict else ()) if each.tasks}
    return [sheet for sheet in every if sheet in scored]


def columns_of(objects: RunObjects, domain: str, split: Split) -> list[Column]:
    """The grid's columns. Some of them may turn out to have no score."""
    evaluations: dict[int, list[Evaluation]] = defaultdict(list)
    for each in objects.evaluations:
        if each.spec.domain == domain and split in each.spec.splits and not each.spec.child:
            evaluations[each.spec.generation].append(each)
    if split == "test":
        return _tested(objects, domain, evaluations)
    policy, columns = policy_of(objects.run.spec), []
    for agent in (each for each in objects.generations if each.status.commit):
        index = agent.spec.index
        for round, table in agent.status.tables(policy.staged_round).items():
            total, theirs = table.get(domain, {}).get(split), evaluations[index]
            own = _part(agent, Series("", round.name, domain, split), 1, total.scored if total else 0, theirs)
            parts, is_staged = [own] if own.scored or own.evaluations else [], round == policy.staged_round
            if is_staged and split == "train" and SCREENING in policy.rounds:
                parts.append(_part(agent, Series("", SCREENING.name, domain, split), 1, None, theirs))
            parts += _asked_for(agent, round, split, theirs)
            key = f"{index}" if is_staged else f"{index}-{round.name}"
            columns.append(Column(key, f"Agent {index}{ROUND_WORDS[round].suffix}", index, tuple(parts)))
    return columns


def _part(
    agent: Generation, place: Series, repeats: int, scored: int | None, evaluations: Sequence[Evaluation]
) -> Part:
    series = replace(place, commit=str(agent.status.commit)).repeated(repeats)
    own = tuple(each for each in evaluations if each.round.name == place.round)
    return Part(tuple(series), scored, own, agent.status.revision)


def _asked_for(agent: Generation, like: Round, split: Split, evaluations: Sequence[Evaluation]) -> Iterator[Part]:
    """The user's Evaluations that measure the same thing as this round. One with another model does not."""
    for each in evaluations:
        spec, round = each.spec, each.round
        if round.evaluation and round.answerer == like.answerer and not (spec.model or round.control):
            yield _part(agent, Series("", round.name, spec.domain, split), spec.repeats or 1, None, [each])


def _tested(objects: RunObjects, domain: str, evaluations: dict[int, list[Evaluation]]) -> list[Column]:
    """The columns of the test split: the agents and controls that the verdict compared."""
    verdict, prepared = objects.run.status.verdict, objects.run.status.prepared
    assert verdict
    assert prepared
    tasks = next(each.tasks for each in verdict.domains if each.name == domain)

    def parts(index: int, round: Round) -> tuple[Part]:
        place = Series("", round.name, domain, "test")
        return (_part(objects.agent(index), place, verdict.repeats, tasks, evaluations[index]),)

    policy, columns = policy_of(objects.run.spec), []
    for index in dict.fromkeys([verdict.generation, 0]):
        round = policy.round_on_test(prepared.domain(domain), objects.agent(index).status)
        title = f"Agent {index}{ROUND_WORDS[round].suffix}"
        columns.append(Column(str(index), title, index, parts(index, round)))
    # A control whose settings changed has run more than once, and the newest counts.
    finished = (each for each in evaluations[0] if each.status.phase == "Succeeded")
    ran = sorted(finished, key=lambda each: str(each.metadata.creation_timestamp))
    for name, round in {each.round.control: each.round for each in ran if each.round.control}.items():
        if name in (control.name for control in verdict.controls):
            columns.append(Column(f"control-{name}", name, None, parts(0, round)))
    return columns


Tries = dict[int, list[float]]
"""By the task's position."""


class ScoreReader:
    """Remembers each round, so that following a run reads only those that are new or have grown."""

    def __init__(self) -> None:
        self._known: dict[tuple[Series, ...], tuple[Hashable, Tries]] = {}

    async def scores(self, store: Store, column: Column) -> Scores:
        tries: Tries = defaultdict(list)
        for part in column.parts:
            for position, scores in (await self._tries(store, part)).items():
                tries[position] += scores
        return {position: fmean(scores) for position, scores in tries.items()}

    async def _tries(self, store: Store, part: Part) -> Tries:
        if any(each.status.phase != "Succeeded" for each in part.evaluations):  # no status counts all its trials
            return await _from_trials(store, part)
        state = part.scored, part.revision, tuple((each.name, each.status.revision) for each in part.evaluations)
        if (known := self._known.get(part.series)) and known[0] == state:
            return known[1]
        tries = {} if part.scored is None else await _from_jobs(store, part)
        # A resumed run has none of the earlier Evaluations, but it has each task's own record.
        if part.scored is None or len(tries) < part.scored:
            tries = await _from_trials(store, part)
        self._known[part.series] = state, tries
        return tries


async def _from_jobs(store: Store, part: Part) -> Tries:
    """A Job's result takes one read for hundreds of tasks. It has each task's mean over its repeats."""
    split, repeats, tries = part.series[0].split, len(part.series), Tries()
    for evaluation in (each for each in part.evaluations if (each.spec.repeats or 1) == repeats):
        jobs = (shard.finished_job for shard in evaluation.status.shards)
        results = [await read(store, layout.result(job), JobResult) for job in jobs if job]
        found = [score for each in results if each and each.shard for score in each.shard.scores.get(split, [])]
        if (total := evaluation.status.splits.get(split)) and len(found) == total.scored:
            first = evaluation.spec.tasks.offset if evaluation.spec.tasks else 0
            tries |= {position: [score] * repeats for position, score in enumerate(found, first)}
    return tries


async def _from_trials(store: Store, part: Part) -> Tries:
    tries: Tries = defaultdict(list)
    for trials in await several(load_graded(store, series) for series in part.series):
        for position, trial in trials.items():
            tries[position].append(trial.score or 0)
    return tries
