"""The drafts of one edit: what they may spend, and their records, which every attempt at the edit shares."""

import asyncio
import hashlib
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from hyperagents.agents.editor_files import without_editor
from hyperagents.agents.placeholders import as_text
from hyperagents.agents.relay import Relay, Session
from hyperagents.api.base import Json
from hyperagents.api.progress import shorten
from hyperagents.api.rounds import DRAFT, Series
from hyperagents.api.spend import Spend
from hyperagents.archive import layout
from hyperagents.archive.drafts import load_drafts
from hyperagents.archive.history import History
from hyperagents.archive.store import several
from hyperagents.archive.train_results import train_tasks
from hyperagents.archive.tree import Tree, digest_of
from hyperagents.archive.trials import list_trials, load_graded
from hyperagents.records.draft import Draft, DraftResult, TriedTask
from hyperagents.records.orders import EditOrder, Order
from hyperagents.records.task import Task
from hyperagents.records.trial import Trial
from hyperagents.worker.edit import conversations
from hyperagents.worker.edit.drafts.choice import Place, TrainTasks, by_domain, places_of
from hyperagents.worker.edit.drafts.scoring import NO_MONEY, Ending, Scoring

TEXT_CHARACTERS, INPUT_CHARACTERS = 2000, 600
OFF = "this run has no drafts, since spec.search.drafts does not allow any"
NOT_TRAIN = "only train tasks can be tried, and an id that you gave names none; take ids from the results"


class Refusal(Exception):
    """The draft was not tried. The message is for the editor."""


@dataclass(frozen=True)
class Candidate:
    """Files to try, once the rules for a child have been applied to them."""

    tree: Tree
    dropped: str | None = None
    broken: str | None = None
    """Why they could not be a child, if that is known without running them."""


class Drafts:
    def __init__(self, order: Order, work: EditOrder, relay: Relay, session: Session, scratch: Path) -> None:
        self._order, self._work, self._session, self._store = order, work, session, relay.gateway
        self._scoring, self.tasks = Scoring(order, work, relay, scratch), TrainTasks(order, work, relay.gateway)
        self.limit = order.spec.search.draft_trials
        self.tried: list[Draft] = []
        self._reached = 0
        """The highest number among the drafts that this attempt has asked for."""
        self._latest: asyncio.Task[Draft] | None = None
        self._is_over = False

    async def load(self) -> None:
        self.tried = await load_drafts(self._store, self._work.id) if self.limit else []
        if self.tried and (last := self.tried[-1]).result and last.result.problem == NO_MONEY:
            self.tried[-1] = last.but(result=None)  # the budget may have been raised since

    @property
    def left(self) -> int:
        """As the editor is told. An edit that is attempted again is told the same, so its replies can be replayed."""
        return self.limit - sum(draft.trials for draft in self.tried[: self._reached])

    async def settle_on(self, child: Tree | None) -> None:
        """Marks the drafts that have the child's files, so that screening finds their trials."""
        files = child and self._digest_of(child)
        for draft in [draft for draft in self.tried if draft.is_kept != (draft.files == files)]:
            await self._keep(draft.but(is_kept=not draft.is_kept))

    async def try_out(self, files: Candidate, *, count: int | None = None, tasks: Sequence[str] = ()) -> Draft:
        """Raises Refusal, or BadTree. The trials go on if the caller gives up, so asking again finds them done."""
        if not self.limit:
            raise Refusal(OFF)
        while self._latest and not self._latest.done():
            await asyncio.wait([self._latest])
        if self._is_over:
            raise Refusal("the edit has ended")
        self._latest = asyncio.create_task(self._try(files, count, tasks))
        return await asyncio.shield(self._latest)

    async def stop(self) -> None:
        """Ends a draft that the editor did not wait for, and refuses any that a process of its own still asks for."""
        self._is_over = True
        if self._latest:
            self._latest.cancel()
            await asyncio.gather(self._latest, return_exceptions=True)

    async def _try(self, files: Candidate, count: int | None, ids: Sequence[str]) -> Draft:
        if (named := await self.tasks.find(ids)) is None:
            raise Refusal(NOT_TRAIN)
        await self.tasks.read_parent_scores()
        draft = await self._draft_of(files.tree, count, named)
        self._reached = max(self._reached, draft.number)
        if not draft.result:
            with self._session.clock.paused() if self._session.clock else nullcontext():
                draft = await self._keep(await self._scored(draft, files, is_sample=not named))
        assert draft.result
        if draft.result.problem == NO_MONEY and not draft.result.tasks:
            raise Refusal(NO_MONEY)
        return draft.but(result=draft.result.but(dropped=files.dropped))  # an earlier draft may have dropped others

    async def _draft_of(self, tree: Tree, count: int | None, named: list[Place]) -> Draft:
        """An earlier draft with the same files and tasks, or else a new one, which is stored."""
        files, asked = self._digest_of(tree), hashlib.sha256(repr((count, sorted(named))).encode()).hexdigest()[:16]
        twins = [draft for draft in self.tried if draft.files == files]
        for draft in twins:
            is_worth_repeating = draft.result and draft.result.is_partial and draft.number <= self._reached
            if draft.asked == asked and not is_worth_repeating:
                return draft
        places = self._places(asked, count, named)
        new = sorted(set(places) - (await self._graded(twins[0].commit, places) if twins else set()))
        if (trials := max(1, len(new))) > (left := self._unspent):
            so = f"this draft needs {trials}; ask for fewer tasks" if left else "it can try no more drafts"
            raise Refusal(f"this edit has {left} of its {self.limit} trials left, and {so}")
        number = len(self.tried) + 1
        draft = Draft(
            number=number,
            commit=twins[0].commit if twins else await self._commit(tree, number),
            files=files,
            asked=asked,
            positions=by_domain(places),
            new=by_domain(new),
            trials=trials,
        )
        return await self._keep(draft)

    def _digest_of(self, tree: Tree) -> str:
        assert self._order.prepared
        return digest_of(without_editor(tree, self._order.prepared.editor_paths))

    async def _commit(self, tree: Tree, number: int) -> str:
        lineage = self._work.lineage
        # Not in the edit's own history, since after one tree that git refuses it would refuse the child too.
        with tempfile.TemporaryDirectory() as folder, History(Path(folder)) as history:
            await history.load(self._store, lineage)
            commit = history.commit(tree, lineage[-1], f"Generation {self._work.id}: draft {number}")
            await history.save(self._store, commit, lineage[-1])
        return commit

    def _places(self, asked: str, count: int | None, named: list[Place]) -> list[Place]:
        """The same request gets the same tasks as before, even if the parent has been scored on more since."""
        before = next((places_of(draft.positions) for draft in self.tried if draft.asked == asked), None)
        if count or named:
            return before or self.tasks.choose(count or 0, named)
        left = max(1, self._unspent)
        return before if before and len(before) <= left else self.tasks.choose(min(left, self.tasks.usual_count))

    @property
    def _unspent(self) -> int:
        return self.limit - sum(draft.trials for draft in self.tried)

    async def _graded(self, commit: str, places: Sequence[Place]) -> set[Place]:
        found: set[Place] = set()
        for domain, positions in by_domain(places).items():
            trials = await load_graded(self._store, Series(commit, DRAFT.name, domain, "train"), set(positions))
            found |= {(domain, position) for position in trials}
        return found

    async def _scored(self, draft: Draft, files: Candidate, *, is_sample: bool) -> Draft:
        """`is_sample` says that the editor named no task, so that the results stand for the other tasks too."""
        assert self._order.prepared
        broken = dict.fromkeys(draft.positions, Ending(files.broken))
        endings = broken if files.broken else await self._scoring.run(draft)
        tasks: dict[Place, TriedTask] = {}
        spends = []
        for domain, positions in draft.positions.items():
            trials = await load_graded(self._store, Series(draft.commit, DRAFT.name, domain, "train"), set(positions))
            spends += [trial.spend or Spend() for at, trial in trials.items() if at in draft.new.get(domain, ())]
            asked = await train_tasks(self._store, self._order.prepared.domain(domain), positions)
            why_broken, shared = endings.get(domain, Ending()).broken, _shared_inputs(list(asked.values()))
            held = await self._conversations(Series(draft.commit, DRAFT.name, domain, "train"), asked)
            for position, task in asked.items():
                # A draft that does not start fails every task.
                failed = Trial(task=task.id, purpose="draft", feedback=why_broken) if why_broken else None
                if trial := trials.get(position, failed):
                    parents = self.tasks.parent_scores.get((domain, position))
                    tried = _tried(domain, task, trial, shared)
                    tasks[domain, position] = tried.but(parent_score=parents, conversation=held.get(position))
        result = DraftResult(
            tasks=list(tasks.values()),
            gain=self.tasks.gain(tasks) if is_sample else None,
            spend=sum(spends, Spend()),
            problem=next(filter(None, (each.broken or each.stopped for each in endings.values())), None),
            is_partial=len(tasks) < len(places_of(draft.positions)),
            dropped=files.dropped,
        )
        # Even a draft that ran no trial takes one, so that an edit cannot start Jobs without end.
        return draft.but(result=result, trials=max(1, len(spends)))

    async def _conversations(self, series: Series, tasks: Mapping[int, Task]) -> dict[int, Json]:
        """By position, for a domain whose trials are conversations."""
        assert self._order.prepared
        if not self._order.prepared.domain(series.domain).is_conversation:
            return {}
        stored = [each for each in await list_trials(self._store, series) if each.position in tasks]
        records = zip(stored, await several(each.record(self._store) for each in stored), strict=True)
        held = {each.position: record.trace.trajectory for each, record in records if record.trace.trajectory}
        return {
            position: conversations.summary_of(
                tasks[position], own, TEXT_CHARACTERS, [each.state for each in held.values() if each is not own]
            )
            for position, own in held.items()
        }

    async def _keep(self, draft: Draft) -> Draft:
        await self._store.put(layout.draft(self._work.id, draft.number), draft.encode())
        self.tried[draft.number - 1 : draft.number] = [draft]
        return draft


def _shared_inputs(tasks: Sequence[Task]) -> set[str]:
    """The names of those that are the same in all these tasks, such as a list of labels."""
    first = tasks[0].inputs
    same = {name for name, value in first.items() if all(task.inputs.get(name) == value for task in tasks)}
    return set() if same == first.keys() else same


def _tried(domain: str, task: Task, trial: Trial, shared: set[str]) -> TriedTask:
    inputs = {name: as_text(value) for name, value in task.inputs.items() if name not in shared}
    return TriedTask(
        domain=domain,
        id=task.id,
        inputs={name: shorten(text, max(40, INPUT_CHARACTERS // len(inputs))) for name, text in inputs.items()},
        score=trial.score or 0,
        answer=shorten(trial.prediction, TEXT_CHARACTERS),
        label=trial.expected and shorten(trial.expected, TEXT_CHARACTERS),
        feedback=shorten(trial.feedback, TEXT_CHARACTERS),
        pasted=bool(trial.pasted),
    )
