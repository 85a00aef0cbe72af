"""Scores as a grid: a row for each task of one split, and a column for each agent or control that was scored on it."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from hyperagents.api.base import SPLITS, Split
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.generation import Generation
from hyperagents.api.rounds import OWN_ROUNDS, SCREEN_ROUND, Answerer, Series
from hyperagents.archive import layout
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store, read, several
from hyperagents.archive.trials import load_graded
from hyperagents.client.wording import ANSWERERS
from hyperagents.records.orders import JobResult
from hyperagents.search.policies import policy_of

Scores = dict[int, float]
"""By the task's position in its split. Each is the mean over all tries of the task."""


@dataclass(frozen=True)
class Round:
    """Some of a column's trials: those of its stages, of screening, or of one Evaluation of a user's."""

    series: tuple[Series, ...]
    """One for each repeat."""
    scored: int | None
    """How many tasks it has a score for, where the run's status says."""
    evaluations: tuple[Evaluation, ...]
    revision: int


@dataclass(frozen=True)
class Column:
    key: str
    """`7` for agent 7, `7-ensemble` where its ensemble answers beside it, and `control-NAME`."""
    title: str
    agent: int | None
    rounds: tuple[Round, ...]

    @property
    def series(self) -> list[Series]:
        return [series for each in self.rounds for series in each.series]


def sheets(objects: RunObjects) -> list[tuple[str, Split]]:
    """The domains and splits that have a grid."""
    every = ((domain.name, split) for domain in objects.run.spec.domains for split in SPLITS)
    met = {(name, split) for each in objects.generations for name, on in each.status.domains.items() for split in on}
    verdict = objects.run.status.verdict
    met |= {(each.name, "test") for each in (verdict.domains if verdict else ()) if each.tasks}
    return [sheet for sheet in every if sheet in met]


def columns_of(objects: RunObjects, domain: str, split: Split) -> list[Column]:
    """Some may turn out to have no score."""
    evaluations: dict[int, list[Evaluation]] = defaultdict(list)
    for each in objects.evaluations:
        if each.spec.domain == domain and split in each.spec.splits:
            evaluations[each.spec.generation].append(each)
    if split == "test":
        return _tested(objects, domain, evaluations)
    staged, columns = policy_of(objects.run.spec).traits.answerer, []
    for agent in (each for each in objects.generations if each.status.commit):
        index = agent.spec.index
        for answerer, table in agent.status.tables(staged).items():
            total, theirs = table.get(domain, {}).get(split), evaluations[index]
            own = _round(
                agent, Series("", OWN_ROUNDS[answerer], domain, split), 1, total.scored if total else 0, theirs
            )
            rounds = [own] if own.scored or own.evaluations else []
            if objects.run.spec.search.screening and (split, answerer) == ("train", staged):
                rounds.append(_round(agent, Series("", SCREEN_ROUND, domain, split), 1, None, theirs))
            rounds += _asked_for(agent, answerer, split, theirs)
            key = f"{index}" if answerer == staged else f"{index}-{answerer}"
            columns.append(Column(key, f"Agent {index}{ANSWERERS[answerer].suffix}", index, tuple(rounds)))
    return columns


def _round(
    agent: Generation, place: Series, repeats: int, scored: int | None, evaluations: Sequence[Evaluation]
) -> Round:
    series = replace(place, commit=str(agent.status.commit)).repeated(repeats)
    own = tuple(each for each in evaluations if each.round == place.round)
    return Round(tuple(series), scored, own, agent.status.revision)


def _asked_for(
    agent: Generation, answerer: Answerer, split: Split, evaluations: Sequence[Evaluation]
) -> Iterator[Round]:
    """The user's own Evaluations, but for those with another model, whose trials are no measure of the same thing."""
    for each in evaluations:
        spec = each.spec
        if each.purpose == "evaluation" and spec.answerer == answerer and not (spec.model or spec.control):
            yield _round(agent, Series("", each.round, spec.domain, split), spec.repeats or 1, None, [each])


def _tested(objects: RunObjects, domain: str, evaluations: dict[int, list[Evaluation]]) -> list[Column]:
    """What the verdict rests on."""
    verdict, prepared = objects.run.status.verdict, objects.run.status.prepared
    assert verdict
    assert prepared
    tasks = next(each.tasks for each in verdict.domains if each.name == domain)

    def rounds(index: int, round: str) -> tuple[Round]:
        place = Series("", round, domain, "test")
        return (_round(objects.agent(index), place, verdict.repeats, tasks, evaluations[index]),)

    policy, columns = policy_of(objects.run.spec), []
    for index in dict.fromkeys([verdict.generation, 0]):
        answerer = policy.answerer_on_test(prepared.domain(domain), objects.agent(index).status)
        title = f"Agent {index}{ANSWERERS[answerer].suffix}"
        columns.append(Column(str(index), title, index, rounds(index, OWN_ROUNDS[answerer])))
    # A control whose settings changed has run more than once, and the newest counts.
    finished = (each for each in evaluations[0] if each.status.phase == "Succeeded")
    ran = sorted(finished, key=lambda each: str(each.metadata.creation_timestamp))
    for name, each in {each.spec.control.name: each for each in ran if each.spec.control}.items():
        if name in (control.name for control in verdict.controls):
            columns.append(Column(f"control-{name}", name, None, rounds(0, each.round)))
    return columns


Tries = dict[int, list[float]]
"""By the task's position."""


class ScoreReader:
    """Remembers each round, so that following a run reads only those that are new or have grown."""

    def __init__(self) -> None:
        self._known: dict[tuple[Series, ...], tuple[Hashable, Tries]] = {}

    async def scores(self, store: Store, column: Column) -> Scores:
        tries: Tries = defaultdict(list)
        for round in column.rounds:
            for position, scores in (await self._tries(store, round)).items():
                tries[position] += scores
        return {position: fmean(scores) for position, scores in tries.items()}

    async def _tries(self, store: Store, round: Round) -> Tries:
        if any(each.status.phase != "Succeeded" for each in round.evaluations):  # no status counts all its trials
            return await _from_trials(store, round)
        state = round.scored, round.revision, tuple((each.name, each.status.revision) for each in round.evaluations)
        if (known := self._known.get(round.series)) and known[0] == state:
            return known[1]
        tries = {} if round.scored is None else await _from_jobs(store, round)
        # A resumed run has none of the earlier Evaluations, but it has each task's own record.
        if round.scored is None or len(tries) < round.scored:
            tries = await _from_trials(store, round)
        self._known[round.series] = state, tries
        return tries


async def _from_jobs(store: Store, round: Round) -> Tries:
    """A Job's result takes one read for hundreds of tasks. It has each task's mean over its repeats."""
    split, repeats, tries = round.series[0].split, len(round.series), Tries()
    for evaluation in (each for each in round.evaluations if (each.spec.repeats or 1) == repeats):
        jobs = (shard.finished_job for shard in evaluation.status.shards)
        results = [await read(store, layout.result(job), JobResult) for job in jobs if job]
        found = [score for each in results if each and each.shard for score in each.shard.scores.get(split, [])]
        if (total := evaluation.status.splits.get(split)) and len(found) == total.scored:
            first = evaluation.spec.tasks.offset if evaluation.spec.tasks else 0
            tries |= {position: [score] * repeats for position, score in enumerate(found, first)}
    return tries


async def _from_trials(store: Store, round: Round) -> Tries:
    tries: Tries = defaultdict(list)
    for trials in await several(load_graded(store, series) for series in round.series):
        for position, trial in trials.items():
            tries[position].append(trial.score or 0)
    return tries
