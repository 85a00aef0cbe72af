"""The tasks that an agent won and lost against its parent. The test split stays out, so that it stays unseen."""

import json
from collections import defaultdict
from dataclasses import dataclass

from hyperagents.api.base import Json, Split
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.generation import Generation
from hyperagents.api.progress import shorten
from hyperagents.api.records import JobResult
from hyperagents.api.trial import OWN_ROUNDS, Series, Trial
from hyperagents.archive import layout
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store, read
from hyperagents.archive.tasks import read_tasks
from hyperagents.archive.trials import StoredTrial, list_trials, load_graded
from hyperagents.client.wording import visible
from hyperagents.search.policies import policy_of
from hyperagents.search.stages import SEARCH_SPLITS

MOST_NAMED = 200
LONGEST_ID, LONGEST_TEXT = 80, 300

TaskAddress = tuple[str, Split, int]
"""A task's domain, split and position."""


@dataclass(frozen=True)
class _Task:
    id: str
    input: str


class TaskChanges:
    def __init__(self, objects: RunObjects, store: Store) -> None:
        self._objects, self._store = objects, store
        self._round = OWN_ROUNDS[policy_of(objects.run.spec).traits.answerer]
        self._evaluations: dict[int, list[Evaluation]] = defaultdict(list)
        for each in objects.evaluations:
            if each.round == self._round and each.status.phase == "Succeeded":
                self._evaluations[each.spec.generation].append(each)
        self._scores: dict[int, dict[TaskAddress, float]] = {}
        self._listings: dict[Series, dict[int, StoredTrial]] = {}
        self._tasks: dict[TaskAddress, _Task] = {}

    async def load_scores(self, agent: Generation) -> None:
        """From the Jobs' results, which take one read for hundreds of tasks."""
        scores: dict[TaskAddress, float] = {}
        for evaluation in self._evaluations[agent.spec.index]:
            spec, jobs = evaluation.spec, (shard.finished_job for shard in evaluation.status.shards)
            results = [await read(self._store, layout.result(job), JobResult) for job in jobs if job]
            for split in (split for split in spec.splits if split in SEARCH_SPLITS):
                found = [score for each in results if each and each.shard for score in each.shard.scores.get(split, [])]
                if len(found) == evaluation.status.splits[split].scored:
                    first = spec.tasks.offset if spec.tasks else 0
                    scores |= {(spec.domain, split, n): score for n, score in enumerate(found, first)}
        for domain, splits in agent.status.domains.items():
            for split, total in splits.items():
                # A resumed run has none of the earlier Evaluations, but it has each task's own record.
                if sum(address[:2] == (domain, split) for address in scores) < total.scored:
                    stored = await load_graded(self._store, self._series(agent, domain, split))
                    scores |= {(domain, split, position): trial.score or 0 for position, trial in stored.items()}
        self._scores[agent.spec.index] = scores

    async def load_tasks(self) -> None:
        """Those that some agent has met, so call it after `load_scores`."""
        ends: dict[tuple[str, Split], int] = defaultdict(int)
        for domain, split, position in set[TaskAddress]().union(*self._scores.values()):
            ends[domain, split] = max(ends[domain, split], position + 1)
        for (domain, split), end in ends.items():
            prepared = self._objects.run.status.prepared
            assert prepared
            for position, task in (await read_tasks(self._store, prepared.domain(domain), split, range(end))).items():
                self._tasks[domain, split, position] = _Task(_short(task.id, LONGEST_ID), _input(task.inputs))

    async def against_parent(self, agent: Generation, with_answers: int) -> Json | None:
        """The largest changes come with both answers, `with_answers` of each kind. The next are only named."""
        if agent.spec.parent is None:
            return None
        before, after = self._scores.get(agent.spec.parent, {}), self._scores.get(agent.spec.index, {})
        if not (shared := before.keys() & after.keys()):
            return None
        parent = self._objects.agent(agent.spec.parent)
        # By position next, so that a short list has some of every domain and split.
        changed = sorted(shared, key=lambda address: (-abs(after[address] - before[address]), address[2], address))

        async def listed(addresses: list[TaskAddress]) -> Json:
            rows = [await self._row(address, parent, agent) for address in addresses[:with_answers]]
            named = [self._tasks[address].id for address in addresses[with_answers:][:MOST_NAMED]]
            return {"count": len(addresses), "rows": rows, "named": named}

        won = await listed([address for address in changed if after[address] > before[address]])
        lost = await listed([address for address in changed if after[address] < before[address]])
        return {"shared": len(shared), "won": won, "lost": lost}

    async def _row(self, address: TaskAddress, parent: Generation, child: Generation) -> Json:
        (domain, split, position), task = address, self._tasks[address]
        row: Json = {"id": task.id, "where": f"{domain}, {split}", "input": task.input}
        for side, agent in (("before", parent), ("after", child)):
            result = await self._trial(self._series(agent, domain, split), position)
            answer = _short(result.prediction or result.feedback) if result else ""
            row[side] = {"score": self._scores[agent.spec.index][address], "answer": answer}
            row["expected"] = row.get("expected") or _short((result and result.expected) or "")
        return row

    async def _trial(self, series: Series, position: int) -> Trial | None:
        if series not in self._listings:
            self._listings[series] = {each.position: each for each in await list_trials(self._store, series)}
        stored = self._listings[series].get(position)
        return await stored.trial(self._store) if stored else None

    def _series(self, agent: Generation, domain: str, split: Split) -> Series:
        return Series(str(agent.status.commit), self._round, domain, split)


def _short(text: str, limit: int = LONGEST_TEXT) -> str:
    return visible(shorten(text, limit))


def _input(inputs: Json) -> str:
    first = next(iter(inputs.values()), None)
    return _short(first if len(inputs) == 1 and isinstance(first, str) else json.dumps(inputs, ensure_ascii=False))
