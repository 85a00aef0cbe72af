"""Checks that an archive is whole: digests, commits, and that stored results add up to the recorded scores."""

import asyncio
import hashlib
import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from git import GitCommandError

from hyperagents.api.base import SPLITS
from hyperagents.api.rounds import Series
from hyperagents.api.run import Prepared
from hyperagents.archive import layout
from hyperagents.archive.drafts import children_with_drafts, load_drafts
from hyperagents.archive.history import History
from hyperagents.archive.journal import read_balance
from hyperagents.archive.objects import RunObjects, load_objects
from hyperagents.archive.parts import PartsReader, get_file
from hyperagents.archive.store import Bucket, Damaged, Store, read, required, several
from hyperagents.archive.trials import StoredTrial, list_trials, require_graded
from hyperagents.records.ancestry import Ancestry
from hyperagents.records.line import Line
from hyperagents.records.orders import JobResult, Notices
from hyperagents.records.past import Past
from hyperagents.search.policies import policy_of


@dataclass(frozen=True)
class Verification:
    agents: int
    faults: list[str]


async def verify_archive(_: RunObjects, bucket: Bucket) -> Verification:
    """Checks the archive against its own copies of the objects, since a cluster's may be ahead of it."""
    stored = await load_objects(bucket)
    return Verification(len(stored.generations), [fault async for fault in _faults(stored, bucket)])


async def _faults(objects: RunObjects, store: Store) -> AsyncIterator[str]:
    try:
        await read_balance(store, objects.run.status.spend)
        if objects.run.status.spend.tokens and await store.get(layout.LEDGER) is None:
            yield f"{layout.LEDGER} is missing; the run makes it again from the journal when it goes on"
        await read(store, layout.NOTICES, Notices)
    except Damaged as damage:
        yield str(damage)
    if not (prepared := objects.run.status.prepared):
        return
    for what, digest, parts in _digests(prepared):
        found = hashlib.sha256()
        for salt, key in parts:
            found.update(salt + (await store.get(key) or b""))
        if found.hexdigest() != digest:
            yield f"{what} do not have the digest {digest[:12]}"
    for packages in filter(None, (prepared.packages, *(domain.packages for domain in prepared.domains))):
        with tempfile.TemporaryFile() as file:
            if not await get_file(store, layout.packages, packages.digest, file):
                yield f"the packages do not have the digest {packages.digest[:12]}"
    for mount in prepared.mounts or ():
        if mount.digest and not await asyncio.to_thread(PartsReader(store, layout.mount, mount.digest).is_whole):
            yield f"the mount {mount.name} does not have the digest {mount.digest[:12]}"
    for control in prepared.controls or ():
        if await store.get(layout.bundle(control.commit)) is None:
            yield f"the control {control.name}: {layout.bundle(control.commit)} is missing"
    async for lost in _inheritance_faults(prepared, store):
        yield lost
    if missing := set(range(objects.run.status.newest_index + 1)) - {each.spec.index for each in objects.generations}:
        yield f"{layout.generation(min(missing))} is missing"
    with tempfile.TemporaryDirectory() as folder, History(Path(folder)) as history:
        for agent in objects.generations:
            if agent.status.commit and (fault := await _commit_fault(agent.status.commit, history, store)):
                yield f"agent {agent.spec.index}: {fault}"
        for each in objects.evaluations:
            if (commit := each.status.child_to_score) and (fault := await _commit_fault(commit, history, store)):
                yield f"the child of {each.name}: {fault}"
    for child in await children_with_drafts(store):
        if fault := await _draft_fault(child, store):
            yield f"the drafts of agent {child}: {fault}"
    damaged = await several(_record_fault(stored, store) for stored in await list_trials(store))
    for fault in filter(None, damaged):
        yield fault
    for index, series, positions, points in _recorded_scores(objects):
        if fault := await _score_fault(series, positions, points, store):
            yield f"agent {index}: {fault}"
    for evaluation in objects.evaluations:
        for job in filter(None, (each.finished_job for each in evaluation.status.jobs)):
            try:
                await required(store, layout.result(job), JobResult.model_validate_json)
            except Damaged as damage:
                yield str(damage)


async def _inheritance_faults(prepared: Prepared, store: Store) -> AsyncIterator[str]:
    if not prepared.inheritance:
        return
    try:
        line = await required(store, layout.LINE, Line.model_validate_json)
        await required(store, layout.ANCESTRY, Ancestry.model_validate_json)
        await required(store, layout.PAST, Past.model_validate_json)
    except Damaged as damage:
        yield str(damage)
        return
    with tempfile.TemporaryDirectory() as folder, History(Path(folder)) as history:
        for earlier in line.runs:
            if fault := await _commit_fault(earlier.seed, history, store):
                yield f"the seed of the earlier run {earlier.name}: {fault}"


def _digests(prepared: Prepared) -> Iterable[tuple[str, str, list[tuple[bytes, str]]]]:
    for domain in prepared.domains:
        chunks = [
            (split.encode(), layout.tasks(domain.digest, split, number))
            for split in SPLITS
            for number in range(-(-domain.sizes[split] // layout.TASKS_PER_CHUNK))
        ]
        yield f"the tasks of {domain.name}", domain.digest, [(b"", layout.facts(domain.digest)), *chunks]
        if domain.code:
            yield f"the files of {domain.name}'s code", domain.code, [(b"", layout.code(domain.code))]


async def _commit_fault(commit: str, history: History, store: Store) -> str | None:
    if await store.get(layout.bundle(commit)) is None:
        return f"{layout.bundle(commit)} is missing"
    try:
        await history.load(store, [commit])
        history.git.rev_list("--objects", "--max-count=1", commit)
    except (GitCommandError, Damaged):
        return f"{layout.bundle(commit)} is damaged, or its parent's is"
    return None


async def _draft_fault(child: int, store: Store) -> str | None:
    try:
        drafts = await load_drafts(store, child)
    except Damaged as damage:
        return str(damage)
    keys = [layout.draft(child, number) for number in range(1, len(drafts) + 1)]
    for key in keys + [layout.bundle(draft.commit) for draft in drafts]:
        if await store.get(key, 1) is None:
            return f"{key} is missing"
    return None


async def _record_fault(stored: StoredTrial, store: Store) -> str | None:
    try:
        await stored.record(store)
    except Damaged as damage:
        return str(damage)
    return None


def _recorded_scores(objects: RunObjects) -> Iterator[tuple[int, list[Series], range, float]]:
    """Each agent's own totals, and those of the Evaluations that no agent's totals include."""
    staged, prepared = policy_of(objects.run.spec).staged_round, objects.run.status.prepared
    assert prepared
    commits = {agent.spec.index: str(agent.status.commit) for agent in objects.generations}
    for agent in objects.generations:
        for round, table in agent.status.tables(staged).items():
            for domain, split, total in ((d, split, t) for d, splits in table.items() for split, t in splits.items()):
                series = Series(commits[agent.spec.index], round.name, domain, split)
                yield agent.spec.index, [series], range(total.scored), total.points
    for each in objects.evaluations:
        is_current = each.status.phase == "Succeeded" and each.status.revision == prepared.revision
        if is_current and each.purpose not in ("search", "draft") and (index := each.spec.generation) in commits:
            for split, total in each.status.splits.items():
                positions = each.positions(split, prepared.domain(each.spec.domain).sizes[split])
                yield index, each.series(each.status.child_to_score or commits[index], split), positions, total.points


async def _score_fault(repeats: list[Series], positions: range, points: float, store: Store) -> str | None:
    wrong = f"its {repeats[0].split} results of {repeats[0].domain} do not add up to its score"
    try:
        trials = [trial for series in repeats for trial in await require_graded(store, series, positions)]
    except Damaged as damage:
        return f"{wrong}: {damage}"
    return wrong if abs(sum(trial.score or 0 for trial in trials) / len(repeats) - points) > 1e-6 else None
