"""Checks that an archive is whole: digests, commits, and that stored results add up to the recorded scores."""

import hashlib
import tempfile
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from pathlib import Path

from git import GitCommandError
from pydantic import ValidationError

from hyperagents.api.base import SPLITS
from hyperagents.api.generation import Generation
from hyperagents.api.progress import Blocked
from hyperagents.api.records import ENSEMBLE_ROUND, SEARCH_ROUND, LedgerRecord
from hyperagents.api.run import Prepared
from hyperagents.archive import layout
from hyperagents.archive.history import History
from hyperagents.archive.objects import RunObjects, load_objects, load_results
from hyperagents.archive.parts import get_file
from hyperagents.archive.store import Bucket, Store, read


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
        ledger = await read(store, layout.LEDGER, LedgerRecord) or LedgerRecord()
        if ledger.spent.tokens < objects.run.status.spend.tokens:
            yield f"{layout.LEDGER} is missing, or shows less than the run has spent"
    except ValidationError:
        yield f"{layout.LEDGER} is damaged"
    if not (prepared := objects.run.status.prepared):
        return
    for what, digest, parts in _digests(prepared):
        found = hashlib.sha256()
        for salt, key in parts:
            found.update(salt + (await store.get(key) or b""))
        if found.hexdigest() != digest:
            yield f"{what} do not have the digest {digest[:12]}"
    with tempfile.TemporaryFile() as file:
        if prepared.packages and not await get_file(store, layout.packages, prepared.packages.digest, file):
            yield f"the packages do not have the digest {prepared.packages.digest[:12]}"
    if missing := set(range(objects.run.status.children + 1)) - {each.spec.index for each in objects.generations}:
        yield f"{layout.generation(min(missing))} is missing"
    with tempfile.TemporaryDirectory() as folder, History(Path(folder)) as history:
        for agent in objects.generations:
            if agent.status.commit and (fault := await _commit_fault(agent, history, store)):
                yield f"agent {agent.spec.index}: {fault}"
            async for fault in _score_faults(agent, objects.run.spec.search.ensemble_only, store):
                yield f"agent {agent.spec.index}: {fault}"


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


async def _commit_fault(agent: Generation, history: History, store: Store) -> str | None:
    commit = str(agent.status.commit)
    if await store.get(layout.bundle(commit)) is None:
        return f"{layout.bundle(commit)} is missing"
    try:
        await history.load(store, [commit])
        history.git.rev_list("--objects", "--max-count=1", commit)
    except GitCommandError:
        return f"{layout.bundle(commit)} is damaged, or its parent's is"
    return None


async def _score_faults(agent: Generation, ensemble_only: bool, store: Store) -> AsyncIterator[str]:
    rounds = [
        (ENSEMBLE_ROUND if ensemble_only else SEARCH_ROUND, agent.status.domains),
        (ENSEMBLE_ROUND, agent.status.ensemble),
    ]
    for round, domains in rounds:
        for domain, splits in domains.items():
            for split, total in splits.items():
                keys = layout.Scores(str(agent.status.commit), round, domain, split)
                try:
                    results = await load_results(store, keys, range(total.scored))
                except (ValidationError, Blocked):
                    results = {}
                if len(results) < total.scored or abs(sum(r.score for r in results.values()) - total.points) > 1e-6:
                    yield f"the results in {keys.prefix} do not add up to its score"
