"""Puts further tasks into a run's archive, read by the domain that the run has."""

import os
import tempfile
import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from hyperagents.api.base import SPLITS, BadInput
from hyperagents.api.evaluation import NewData
from hyperagents.api.run import PreparedDomain
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store
from hyperagents.archive.tasks import read_tasks
from hyperagents.runtime.settings import SourceSettings
from hyperagents.verdict.units import fingerprint
from hyperagents.worker.prepare.datasets import check_dataset, digest_of, open_domain, save_dataset
from hyperagents.worker.prepare.task_images import summary_of


async def add_data(
    objects: RunObjects, store: Store, prepared: PreparedDomain, path: Path, say: Callable[[str], None]
) -> NewData:
    if not (path.is_file() or path.is_dir()):
        raise BadInput(f"--data: there is no file or folder {path}; name one")
    first = next(split for split in SPLITS if prepared.sizes[split])
    example = (await read_tasks(store, prepared, first, range(1)))[0]
    if prepared.code:
        say(f"Reading {path} with the code of the domain {prepared.name}, from the run's archive")
    with tempfile.TemporaryDirectory() as scratch:
        domain = await open_domain(store, objects.run.spec.domain(prepared.name), prepared, Path(scratch))
        try:
            loaded = domain.load_more(path.resolve(), example)
            tasks = [task for each in loaded.splits.values() for task in each]
            digest = digest_of(dataset := replace(loaded, splits={"test": tasks}))
        except BadInput as error:
            raise BadInput(f"--data: {str(error).removeprefix('data: ')}") from None
        except Exception:
            raise BadInput(f"--data: the domain failed to load it:\n{traceback.format_exc(limit=-3)}") from None
    check_dataset(dataset, "test", "eval")
    for line in (f"Read {len(tasks):,} tasks", *dataset.origins, *dataset.notes):
        say(line)
    if (summary_of(dataset, "--data") is None) != (prepared.containers is None):
        raise BadInput("--data: its tasks differ from the run's in whether they have containers; give tasks like those")
    is_embedded = "://" not in (objects.run.status.archive or "")
    settings = SourceSettings(mounts=Path(os.devnull), manifest_folder=Path.cwd() if is_embedded else None)
    await save_dataset(store, dataset, digest, settings)
    held_out = await read_tasks(store, prepared, "test", range(prepared.sizes["test"]))
    overlaps = not set(map(fingerprint, held_out.values())).isdisjoint(map(fingerprint, tasks))
    return NewData(digest=digest, tasks=len(tasks), overlaps_test=overlaps)
