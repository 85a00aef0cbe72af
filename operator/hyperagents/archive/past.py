"""Reads the latest edits and notes of a run that has ended, with those that it inherited, for its successor."""

from collections.abc import Mapping
from dataclasses import dataclass

from hyperagents.api.progress import shorten
from hyperagents.api.run import EvolutionRun
from hyperagents.archive import layout
from hyperagents.archive.store import Store, copy_keys, read, several
from hyperagents.archive.train_results import Scores, edit_result, scores_by_task
from hyperagents.records.legacy import Legacy
from hyperagents.records.orders import EDITS_LISTED, NOTES_LISTED, Memo, Tried
from hyperagents.records.past import Past, PastEdit, PastNote, PastScore
from hyperagents.search.policies import policy_of


@dataclass(frozen=True)
class _Unchanged:
    """Drops what a reader would cache, since an earlier run's archive is never written to."""

    store: Store

    async def get(self, key: str, most_bytes: int | None = None) -> bytes | None:
        return await self.store.get(key, most_bytes)

    async def put(self, key: str, data: bytes) -> None:
        pass

    async def keys(self, prefix: str) -> list[str]:
        return await self.store.keys(prefix)


async def read_past(store: Store) -> Past:
    """What this run's editors may be told."""
    return await read(store, layout.PAST, Past) or Past()


async def copy_past(source: Store, run: EvolutionRun, legacy: Legacy, target: Store) -> Past:
    """Also copies the train tasks that it is about, unless they came with the earlier data."""
    assert run.status.prepared
    past = await _past_through(source, run, legacy)
    for domain in run.status.prepared.searched if past.edits or past.notes else ():
        chunks = range(-(-domain.sizes["train"] // layout.TASKS_PER_CHUNK))
        keys = {layout.tasks(domain.digest, "train", number) for number in chunks}
        await copy_keys(source, keys - set(await target.keys(layout.data(domain.digest))), target)
    return past


async def _past_through(source: Store, run: EvolutionRun, legacy: Legacy) -> Past:
    assert run.status.prepared
    domains, rounds, older = run.status.prepared.searched, policy_of(run.spec).train_rounds, await read_past(source)
    jobs = list({*legacy.noted.values(), *(each.job for each in legacy.tried if each.job)})
    results = dict(zip(jobs, await several(edit_result(source, job) for job in jobs), strict=True))
    scores: dict[str | None, Scores] = {}
    for commit in {commit for each in legacy.tried if each.commit for commit in (each.commit, each.parent_commit)}:
        scores[commit] = await scores_by_task(_Unchanged(source), commit or "", domains, rounds)
    edits = [
        each.but(runs_ago=each.runs_ago + 1, kept_by=[a.origin.index for a in legacy.leaders if a.root in each.kept_by])
        for each in older.edits
    ]
    for tried in legacy.tried:
        result = results.get(tried.job or "")
        edits.append(
            PastEdit(
                tried=tried.but(job=None, commit=None, parent_commit=None),
                memo=((result and result.memo) or Memo(summary=tried.summary or "")).but(notes=""),
                problem=shorten(result.message, 400) if result else "",
                scores=_shared_scores(tried, scores),
                kept_by=[each.origin.index for each in legacy.leaders if tried.index in each.edits],
            )
        )
    notes = [each.but(runs_ago=each.runs_ago + 1) for each in older.notes]
    notes += [PastNote(index=n, text=left.notes) for n, job in legacy.noted.items() if (left := results[job].memo)]
    return Past(edits=edits[-EDITS_LISTED:], notes=notes[-NOTES_LISTED:], models=run.spec.task_models)


def _shared_scores(tried: Tried, scores: Mapping[str | None, Scores]) -> list[PastScore]:
    before, after = scores.get(tried.parent_commit, {}), scores.get(tried.commit, {})
    return [
        PastScore(
            domain=key[0], position=key[1], task=after[key].task, before=before[key].score, after=after[key].score
        )
        for key in sorted(before.keys() & after.keys())
        if not (before[key].is_pasted or after[key].is_pasted)
    ]
