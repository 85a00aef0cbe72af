"""The evaluate Job: one agent on some tasks. Each task is stored as it ends, so a retry runs only the rest."""

import json
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from hyperagents.api.base import SPLITS, Split
from hyperagents.api.progress import Blocked, Reason, shorten
from hyperagents.api.records import SEARCH_ROUND, Answer, EvaluateOrder, Members, Order, ShardResult, TaskResult
from hyperagents.archive import layout
from hyperagents.archive.history import load_tree
from hyperagents.archive.objects import load_results
from hyperagents.archive.store import Store, require, several
from hyperagents.archive.tasks import read_tasks
from hyperagents.archive.tree import Tree
from hyperagents.domain import AgentFailure, Grade, Task
from hyperagents.sandbox.client import Sandbox
from hyperagents.sandbox.host import SandboxHost
from hyperagents.worker import agent
from hyperagents.worker.prepare.datasets import open_domain
from hyperagents.worker.relay import Grant, Relay
from hyperagents.worker.transcript import Transcript
from hyperagents.worker.trial import ensemble, grading
from hyperagents.worker.trial.batch import work_through
from hyperagents.worker.trial.handle import TaskHandle


async def evaluate(
    order: Order, work: EvaluateOrder, store: Store, host: SandboxHost, relay: Relay, scratch: Path
) -> ShardResult:
    assert order.prepared
    spec, prepared, commit = order.spec.domain(work.domain), order.prepared.domain(work.domain), work.lineage[-1]
    domain = await open_domain(store, spec, prepared, scratch)
    tree = await load_tree(store, work.lineage)
    grader = await load_tree(store, prepared.grader) if prepared.grader else None
    marking = grading.Grading(domain, prepared, relay, grader)
    await marking.require_fit_sandbox(host)
    modules, members = order.spec.search.modules, work.members
    if len(work.lineage) == 1 and (failure := await agent.import_failure(await host.fresh(), tree, modules)):
        mend = (
            "Mend it, list what it needs in spec.agent.requirements, or mend the sandbox's image; then start a new run"
        )
        raise Blocked(Reason.SEED_BROKEN, f"spec.agent.source: the agent does not import. {mend}: {failure}")
    if work.ensemble and order.spec.search.ensemble_only:
        members = Members.model_validate_json(await require(store, layout.MEMBERS)).members

    results: dict[Split, list[TaskResult]] = {}
    # Train goes first, because meta agents read its transcripts: no held-out input has been in the sandbox by then.
    for split in (split for split in SPLITS if split in work.positions):
        tasks = await read_tasks(store, prepared, split, range(*work.positions[split]))
        keys = layout.Scores(commit, work.round, spec.name, split)
        if work.twin:
            await _reuse(store, layout.Scores(work.twin, work.round, spec.name, split), keys, tasks)
        scoring = _Split(split, spec.model, marking, tree, tasks, keys, store, host)
        if work.ensemble:
            for member in members if split == "test" else ():
                theirs = layout.Scores(member.lineage[-1], SEARCH_ROUND, spec.name, split)
                await replace(scoring, tree=await load_tree(store, member.lineage), keys=theirs, grades=False).answer()
            scoring = replace(scoring, members=await ensemble.member_files(store, members, prepared, split, tasks))
        results[split] = await scoring.score()
    return ShardResult(
        scores={split: [result.score for result in each] for split, each in results.items()},
        invalid={split: sum(not result.valid for result in each) for split, each in results.items()},
    )


async def _reuse(store: Store, theirs: layout.Scores, ours: layout.Scores, tasks: dict[int, Task]) -> None:
    async def copy(position: int, result: TaskResult) -> None:
        await store.put(ours.transcript(position), await store.get(theirs.transcript(position)) or b"")
        await store.put(ours.result(position), result.encode())

    missing = tasks.keys() - (await load_results(store, ours, tasks)).keys()
    await several(copy(*each) for each in (await load_results(store, theirs, missing)).items())


@dataclass(frozen=True)
class _Split:
    split: Split
    model: str
    marking: grading.Grading
    tree: Tree
    tasks: dict[int, Task]
    keys: layout.Scores
    store: Store
    host: SandboxHost
    members: Tree | None = None
    """If set, the agent's ensemble answers, from these files."""
    grades: bool = True
    answers: dict[int, Answer] = field(default_factory=dict, init=False)
    results: dict[int, TaskResult] = field(default_factory=dict, init=False)

    async def answer(self) -> None:
        await self._recall()
        unanswered = [p for p in self.tasks if p not in self.results and p not in self.answers]
        await work_through(unanswered, self.marking.prepared.concurrency, self._with_agent, self._attempt, self._fail)

    async def score(self) -> list[TaskResult]:
        await self.answer()
        # Every answer is stored and every key is dead by now, and a fresh sandbox has no agent in it.
        ungraded = [position for position in self.tasks if position not in self.results]
        concurrency = self.marking.prepared.concurrency
        await work_through(ungraded, concurrency, lambda: self.marking.set_up(self.host), self._grade, self._fail)
        await self._report()
        return [self.results[position] for position in self.tasks]

    async def _report(self) -> None:
        """Covers what earlier stages and other shards have stored too. The report with the most tasks counts."""
        others = set(range(self.marking.prepared.sizes[self.split])) - self.tasks.keys()
        results = [*(await load_results(self.store, self.keys, others)).values(), *self.results.values()]
        report = {"tasks": len(results), "score": fmean(r.score for r in results)} | self.marking.domain.report(results)
        await self.store.put(self.keys.report(len(results)), json.dumps(report).encode())

    async def _recall(self) -> None:
        self.results.update(await load_results(self.store, self.keys, self.tasks))
        stored = set(await self.store.keys(self.keys.prefix))
        answered = [p for p in self.tasks if p not in self.results and self.keys.answer(p) in stored]
        answers = await several(require(self.store, self.keys.answer(position)) for position in answered)
        self.answers.update(zip(answered, map(Answer.model_validate_json, answers), strict=True))

    async def _with_agent(self) -> Sandbox:
        sandbox = await self.host.fresh()
        await sandbox.put(agent.agent_folder(sandbox), self.tree)
        if self.members:
            await sandbox.put(f"{sandbox.root}/{ensemble.FOLDER}", self.members)
        if len(self.tasks) > 2:
            await agent.start_template(sandbox)
        return sandbox

    async def _attempt(self, sandbox: Sandbox, position: int) -> None:
        spec, relay, transcript = self.marking.prepared, self.marking.relay, Transcript()
        try:
            async with relay.grant(self.model, spec.task_limits, spec.task_timeout_seconds, transcript) as grant:
                answer = Answer(value=await self._ask(sandbox, position, grant))
        except AgentFailure as error:
            answer = Answer(failure=shorten(str(error)))
        except TimeoutError:
            answer = Answer(failure=f"it passed its limit of {spec.task_timeout_seconds} s")
        if grant.refused_at:
            answer = Answer(failure=f"it passed {grant.refused_at}")
        self.answers[position] = answer
        await self.store.put(self.keys.transcript(position), transcript.encode())
        if not self.grades or (self.marking.needs_sandbox and answer.failure is None):
            await self.store.put(self.keys.answer(position), answer.encode())
            return
        try:
            await self._grade(sandbox, position)
        except Blocked:
            await self.store.put(self.keys.answer(position), answer.encode())  # a judge failed; the answer is paid for
            raise

    async def _ask(self, sandbox: Sandbox, position: int, grant: Grant) -> Any:
        marking, task = self.marking, self.tasks[position]
        if self.members:
            async with agent.running(sandbox, "ensemble", grant) as process:
                return await process.call(ensemble.arguments(marking.prepared, self.split, task, sandbox.root))
        async with aclosing(
            TaskHandle(str(position), marking.prepared.name, sandbox, marking.relay.ask, grant)
        ) as handle:
            return await marking.domain.attempt(task, handle)

    async def _grade(self, sandbox: Sandbox, position: int) -> None:
        await self._keep(
            position, await self.marking.grade(self.tasks[position], position, self.answers[position], sandbox)
        )

    async def _fail(self, position: int, failure: str) -> None:
        self.answers.setdefault(position, Answer(failure=failure))
        if self.grades:
            await self._keep(position, grading.failed(failure))

    async def _keep(self, position: int, grade: Grade) -> None:
        result = grading.as_result(self.marking.domain, self.tasks[position], self.answers[position], grade)
        await self.store.put(self.keys.result(position), result.encode())
        self.results[position] = result
