"""The evaluate Job: one agent on some tasks. Each task is stored as it ends, so a retry runs only the rest."""

import json
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from hyperagents.api.base import SPLITS, Split
from hyperagents.api.progress import Blocked, Reason, shorten
from hyperagents.api.records import Answer, EvaluateOrder, Order, ShardResult, TaskResult
from hyperagents.api.run import PreparedDomain
from hyperagents.archive import layout
from hyperagents.archive.history import History
from hyperagents.archive.store import Store, require, several
from hyperagents.archive.tree import Tree
from hyperagents.domain import AgentFailure, Domain, Grade, Task
from hyperagents.sandbox.client import Sandbox
from hyperagents.sandbox.host import SandboxHost
from hyperagents.worker import agent, grading
from hyperagents.worker.batch import work_through
from hyperagents.worker.datasets import open_domain, read_tasks
from hyperagents.worker.handle import TaskHandle
from hyperagents.worker.relay import Relay
from hyperagents.worker.transcript import Transcript


async def evaluate(
    order: Order, work: EvaluateOrder, store: Store, host: SandboxHost, relay: Relay, scratch: Path
) -> ShardResult:
    assert order.prepared
    spec, prepared, commit = order.spec.domain(work.domain), order.prepared.domain(work.domain), work.lineage[-1]
    domain = await open_domain(store, spec, prepared, scratch)
    with History(scratch / "history") as history:
        await history.load(store, work.lineage)
        tree = history.tree(commit)
    marking = grading.Grading(domain, prepared, relay, await grading.grader_tree(store, prepared.grader, scratch))
    await marking.require_fit_sandbox(host)
    if len(work.lineage) == 1 and (failure := await agent.import_failure(await host.fresh(), tree)):
        mend = "Mend it or the sandbox's image, and start a new run"
        raise Blocked(Reason.SEED_BROKEN, f"spec.agent.source: the agent does not import. {mend}: {failure}")

    results: dict[Split, list[TaskResult]] = {}
    # Train goes first, because meta agents read its transcripts: no held-out input has been in the sandbox by then.
    for split in (split for split in SPLITS if split in work.positions):
        tasks = await read_tasks(store, prepared, split, range(*work.positions[split]))
        keys = layout.Scores(commit, work.round, spec.name, split)
        results[split] = await _Split(prepared, domain, marking, tree, tasks, keys, store, host, relay, {}, {}).score()
    return ShardResult(
        scores={split: [result.score for result in each] for split, each in results.items()},
        invalid={split: sum(not result.valid for result in each) for split, each in results.items()},
    )


@dataclass(frozen=True)
class _Split:
    spec: PreparedDomain
    domain: Domain
    marking: grading.Grading
    tree: Tree
    tasks: dict[int, Task]
    keys: layout.Scores
    store: Store
    host: SandboxHost
    relay: Relay
    answers: dict[int, Answer]
    results: dict[int, TaskResult]

    async def score(self) -> list[TaskResult]:
        await self._recall()
        unanswered = [p for p in self.tasks if p not in self.results and p not in self.answers]
        await work_through(unanswered, self.spec.concurrency, self._with_agent, self._attempt, self._fail)
        # Every answer is stored and every key is dead by now, and a fresh sandbox has no agent in it.
        ungraded = [position for position in self.tasks if position not in self.results]
        await work_through(
            ungraded, self.spec.concurrency, lambda: self.marking.set_up(self.host), self._grade, self._fail
        )
        await self._report()
        return [self.results[position] for position in self.tasks]

    async def _report(self) -> None:
        """Covers what earlier stages and other shards have stored too. The report with the most tasks counts."""
        others = set(await self.store.keys(self.keys.prefix)) - set(map(self.keys.result, self.tasks))
        stored = await several(require(self.store, key) for key in sorted(others) if self.keys.is_result(key))
        results = [*map(TaskResult.model_validate_json, stored), *self.results.values()]
        report = {"tasks": len(results), "score": fmean(r.score for r in results)} | self.domain.report(results)
        await self.store.put(self.keys.report(len(results)), json.dumps(report).encode())

    async def _recall(self) -> None:
        stored = set(await self.store.keys(self.keys.prefix))
        graded = [position for position in self.tasks if self.keys.result(position) in stored]
        answered = [position for position in self.tasks if self.keys.answer(position) in stored]
        results = await several(require(self.store, self.keys.result(position)) for position in graded)
        answers = await several(require(self.store, self.keys.answer(position)) for position in answered)
        self.results.update(zip(graded, map(TaskResult.model_validate_json, results), strict=True))
        self.answers.update(zip(answered, map(Answer.model_validate_json, answers), strict=True))

    async def _with_agent(self) -> Sandbox:
        sandbox = await self.host.fresh()
        await sandbox.put(agent.agent_folder(sandbox), self.tree)
        return sandbox

    async def _attempt(self, sandbox: Sandbox, position: int) -> None:
        spec, transcript = self.spec, Transcript()
        try:
            async with (
                self.relay.grant("task", spec.task_limits, spec.task_timeout_seconds, transcript) as grant,
                aclosing(TaskHandle(str(position), spec.name, sandbox, self.relay.ask, grant)) as handle,
            ):
                answer = Answer(value=await self.domain.attempt(self.tasks[position], handle))
        except AgentFailure as error:
            answer = Answer(failure=shorten(str(error)))
        except TimeoutError:
            answer = Answer(failure=f"it passed its limit of {spec.task_timeout_seconds} s")
        if grant.refused_at:
            answer = Answer(failure=f"it passed {grant.refused_at}")
        self.answers[position] = answer
        await self.store.put(self.keys.transcript(position), transcript.encode())
        if self.marking.needs_sandbox and answer.failure is None:
            await self.store.put(self.keys.answer(position), answer.encode())
            return
        try:
            await self._grade(sandbox, position)
        except Blocked:
            await self.store.put(self.keys.answer(position), answer.encode())  # a judge failed; the answer is paid for
            raise

    async def _grade(self, sandbox: Sandbox, position: int) -> None:
        await self._keep(
            position, await self.marking.grade(self.tasks[position], position, self.answers[position], sandbox)
        )

    async def _fail(self, position: int, failure: str) -> None:
        self.answers.setdefault(position, Answer(failure=failure))
        await self._keep(position, grading.failed(failure))

    async def _keep(self, position: int, grade: Grade) -> None:
        result = grading.as_result(self.domain, self.tasks[position], self.answers[position], grade)
        await self.store.put(self.keys.result(position), result.encode())
        self.results[position] = result
