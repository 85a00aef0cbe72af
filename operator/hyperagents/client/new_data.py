"""Adds new tasks to a run's archive, loaded by the run's own domain."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from hyperagents.api.agent import ArchivedRun
from hyperagents.api.base import SPLITS, BadInput
from hyperagents.api.evaluation import NewData
from hyperagents.api.run import PreparedDomain
from hyperagents.archive.ancestry import as_ancestor, note_scored
from hyperagents.archive.lineage import ancestry_of
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Bucket, Store
from hyperagents.archive.tasks import read_tasks
from hyperagents.inputs.datasets import check_dataset, digest_of, save_dataset
from hyperagents.inputs.inherited import without_learned
from hyperagents.inputs.more_data import about_the_data, load_more
from hyperagents.inputs.task_images import summary_of
from hyperagents.records.ancestry import Ancestor, Ancestry
from hyperagents.runtime.settings import SourceSettings
from hyperagents.verdict.known_rows import KnownRows


async def add_data(
    objects: RunObjects, store: Store, prepared: PreparedDomain, path: Path, agent: int, say: Callable[[str], None]
) -> NewData:
    """Stores the tasks in `path`, leaving out those that `agent` or its ancestors learned from."""
    if not (path.is_file() or path.is_dir()):
        raise BadInput(f"--data: there is no file or folder {path}; name one")
    first = next(split for split in SPLITS if prepared.sizes[split])
    example = (await read_tasks(store, prepared, first, range(1)))[0]
    if prepared.code:
        say(f"Reading {path} with the code of the domain {prepared.name}, from the run's archive")
    own = await as_ancestor(store, objects.run)
    ancestry = await _runs_learned_in(objects, store, own, agent)
    with tempfile.TemporaryDirectory() as scratch:
        spec = objects.run.spec.domain(prepared.name)
        loaded, by_inputs = await load_more(store, spec, prepared, path.resolve(), example, Path(scratch))
    given = [task for each in loaded.splits.values() for task in each]
    known = KnownRows(ancestry, prepared.name, by_inputs)
    try:
        dataset, learned = without_learned(replace(loaded, splits={"test": given}), known)
    except BadInput as error:
        raise about_the_data(error) from None
    tasks, digest = dataset.splits["test"], digest_of(dataset)
    check_dataset(dataset, "test", "eval")
    for line in (f"Read {len(given):,} tasks", *dataset.origins, *dataset.notes):
        say(line)
    if (summary_of(dataset, "--data") is None) != (prepared.containers is None):
        raise BadInput("--data: its tasks differ from the run's in whether they have containers; give tasks like those")
    is_embedded = "://" not in (objects.run.status.archive or "")
    settings = SourceSettings(mounts=Path(os.devnull), manifest_folder=Path.cwd() if is_embedded else None)
    await save_dataset(store, dataset, digest, settings)
    await note_scored(store, tasks, by_inputs=by_inputs)
    if ancestry.lost:
        say(f"The agent descends from the run {ancestry.lost!r}, which was not found and may have had these tasks")
    testers = replace(known, ancestry=Ancestry(ancestors=[*ancestry.ancestors, own])).who_tested(tasks, ())
    return NewData(digest=digest, tasks=len(tasks), overlaps_test=bool(testers), learned=learned or None)


async def _runs_learned_in(objects: RunObjects, store: Store, own: Ancestor, agent: int) -> Ancestry:
    """The runs that the agent learned in. The seed learned nothing in this one."""

    def find(other: ArchivedRun, field: str) -> Bucket:
        if not (other.archive and Path(other.archive).is_dir()):
            raise BadInput(f"{field}: it is not on this machine")
        return Bucket(Path(other.archive).resolve())

    earlier = await ancestry_of(find, store, objects.run, "spec.agent.fromRun")
    # A task that only shares a group with this run's own is kept, and gets a caution.
    rows_only = own.but(tables=[table.but(groups={}) for table in own.tables])
    return earlier.but(ancestors=[*earlier.ancestors, rows_only]) if agent else earlier
