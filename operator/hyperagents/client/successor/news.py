"""Whether a successor would have anything that the earlier run did not. A schedule spends nothing otherwise."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from hyperagents.api.base import BadInput
from hyperagents.api.progress import Blocked
from hyperagents.api.spec import RunSpec
from hyperagents.archive.ancestry import read_ancestry
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store
from hyperagents.client.run import Run
from hyperagents.domain import Dataset
from hyperagents.inputs.datasets import load_domain, pack_code
from hyperagents.inputs.earlier_data import Earlier, in_own_archive
from hyperagents.inputs.manifest import Manifest
from hyperagents.inputs.masked_data import masked_data
from hyperagents.inputs.sources import fetch
from hyperagents.records.ancestry import Ancestry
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
        with suppress(BadInput, Blocked):
            (folder := scratch / "masked").mkdir()
            masked = masked_data(asked, data.path, where, settings, folder)
            if masked is not None and f"sha256:{hashlib.sha256(masked).hexdigest()}" == known.source:
                return False
        # If the domain cannot read the data, the run says why. A schedule on a cluster may not read the archive.
        with suppress(BadInput, Blocked):
            before, ancestry = earlier.read(_known, successor.run.spec, index)
            (folder := scratch / "domain").mkdir()
            after = load_domain(successor.run.spec, index, settings, folder, ancestry, earlier=before).dataset
            return before is None or _essence(after) != _essence(before.dataset)
        return True


def _is_empty(path: Path) -> bool:
    return not any(each.stat().st_size for each in (path, *path.rglob("*")) if each.is_file())


async def _known(objects: RunObjects, store: Store, spec: RunSpec, index: int) -> tuple[Earlier | None, Ancestry]:
    return await in_own_archive(store, objects.run, spec, index), await read_ancestry(store)


def _essence(dataset: Dataset) -> set[str]:
    """Another export of the same rows differs as a file, for example in its order. A corrected label is news."""
    tasks = (task for each in dataset.splits.values() for task in each)
    return {json.dumps([task.content, task.hidden, task.complaint], sort_keys=True) for task in tasks}
