"""Whether a successor would have anything that the earlier run did not. A schedule spends nothing otherwise."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from hyperagents.api.base import BadInput
from hyperagents.api.progress import Blocked
from hyperagents.api.spec import DomainSpec, RunSpec
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store
from hyperagents.client.run import Run
from hyperagents.domain import Task
from hyperagents.inputs.datasets import pack_code
from hyperagents.inputs.manifest import Manifest
from hyperagents.inputs.masked_data import masked_data
from hyperagents.inputs.more_data import load_more
from hyperagents.inputs.privacy.private import archived_tasks
from hyperagents.inputs.sources import fetch
from hyperagents.runtime.scratch import scratch_folder


def has_news(earlier: Run, successor: Manifest) -> bool:
    """`successor` holds the ConfigMaps of its data."""
    spec = successor.run.spec
    if _settings(spec) != _settings(earlier.spec):
        return True
    return any(_has_changed(earlier, successor, index) for index in range(len(spec.domains)))


def _settings(spec: RunSpec) -> object:
    return spec.models, [each.model for each in spec.domains], spec.generations, spec.budget


def _has_changed(earlier: Run, successor: Manifest, index: int) -> bool:
    assert earlier.status.prepared
    asked, where = successor.run.spec.domains[index], f"spec.domains[{index}]"
    known = earlier.status.prepared.domain(asked.name)
    with scratch_folder() as scratch:
        settings = successor.mount_sources(scratch / "mounts")
        if asked.code and asked.code.path:
            code = pack_code(fetch(asked.code, f"{where}.code", settings, scratch).path, where, settings)
            if hashlib.sha256(code).hexdigest() != known.code:
                return True
        if not asked.data:
            return False
        try:
            data = fetch(asked.data, f"{where}.data", settings, scratch)
        except Blocked as blocked:
            fix = "give --data, with --claim if it is on a volume, or --force"
            raise BadInput(f"it cannot be told from here whether the data is new ({blocked}); {fix}") from None
        if data.identity == known.source or _is_empty(data.path):
            return False
        # If the domain cannot read the data, the run says why. A schedule on a cluster may not read the archive.
        with suppress(BadInput, Blocked):
            (folder := scratch / "masked").mkdir()
            masked = masked_data(asked, data.path, where, settings, folder)
            if masked is not None and f"sha256:{hashlib.sha256(masked).hexdigest()}" == known.source:
                return False
            return earlier.read(_has_new_tasks, asked, data.path, scratch)
        return True


def _is_empty(path: Path) -> bool:
    return not any(each.stat().st_size for each in (path, *path.rglob("*")) if each.is_file())


async def _has_new_tasks(objects: RunObjects, store: Store, asked: DomainSpec, data: Path, scratch: Path) -> bool:
    """Another export of the same rows differs as a file, for example in its order. A corrected label counts as new."""
    prepared = objects.run.status.prepared
    assert prepared
    domain = prepared.domain(asked.name)
    (splits,) = await archived_tasks(store, prepared.but(domains=[domain]))
    known = [task for tasks in splits.values() for task in tasks]
    loaded, _ = await load_more(store, asked, domain, data, known[0], scratch)
    return bool({_essence(task) for tasks in loaded.splits.values() for task in tasks} - set(map(_essence, known)))


def _essence(task: Task) -> str:
    return json.dumps([task.content, task.hidden], sort_keys=True)
