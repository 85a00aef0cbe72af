"""The data of the run that a successor continues, as its domains get it."""

import hashlib
import json
from dataclasses import dataclass, replace

from hyperagents.api.base import SPLITS
from hyperagents.api.run import EvolutionRun
from hyperagents.api.spec import DomainSpec, RunSpec
from hyperagents.archive import layout
from hyperagents.archive.earlier_data import earlier_domain
from hyperagents.archive.store import Store, read, required, several
from hyperagents.archive.tasks import read_attachment, read_tasks
from hyperagents.domain import Dataset
from hyperagents.records.earlier_data import DataMemory, EarlierData, EarlierDomain
from hyperagents.records.media import images_in
from hyperagents.trials import rated


@dataclass(frozen=True)
class Earlier:
    domain: EarlierDomain
    dataset: Dataset

    def unchanged(self, spec: DomainSpec) -> Dataset:
        """For a successor that names no data."""
        count = sum(map(len, self.dataset.splits.values()))
        notes = [f"no data is named, so the run goes on with the earlier run's {count:,} tasks"]
        before, now = self.domain.options, spec.options
        if changed := sorted(name for name in before | now if before.get(name) != now.get(name)):
            notes.append(
                f"warning: options.{changed[0]} has changed, but the archived tasks are not made again; "
                "if it should change the tasks, name the data"
            )
        return replace(self.dataset, notes=notes)

    def with_its_images(self, dataset: Dataset) -> Dataset:
        """Attaches the images of the tasks that the domain carried over."""
        if not self.dataset.attachments:
            return dataset
        tasks = (task for each in dataset.splits.values() for task in each)
        lacking = {image["sha256"] for task in tasks for image in images_in(task.inputs)}
        lacking -= {hashlib.sha256(content).hexdigest() for content in dataset.attachments}
        carried = [each for each in self.dataset.attachments if hashlib.sha256(each).hexdigest() in lacking]
        return replace(dataset, attachments=[*dataset.attachments, *carried])


async def earlier_data(spec: RunSpec, index: int, store: Store) -> Earlier | None:
    """None unless the run continues one that had data for this domain."""
    record = await read(store, layout.EARLIER_DATA, EarlierData) if spec.continues else None
    if not (record and (domain := record.domains.get(spec.domains[index].name))):
        return None
    return await _read(store, domain)


async def in_own_archive(source: Store, earlier: EvolutionRun, spec: RunSpec, index: int) -> Earlier | None:
    """For a client, before the successor with this spec has an archive."""
    domain = await earlier_domain(source, earlier, spec, spec.domains[index])
    return await _read(source, domain) if domain else None


async def _read(store: Store, domain: EarlierDomain) -> Earlier:
    prepared, digest = domain.prepared, domain.prepared.digest
    splits = {
        split: list((await read_tasks(store, prepared, split, range(prepared.sizes[split]))).values())
        for split in SPLITS
    }
    dataset = Dataset(
        splits,
        facts=await required(store, layout.facts(digest), json.loads),
        attachments=await several(read_attachment(store, digest, each) for each in domain.attachments),
        rated=await required(store, layout.rated(digest, prepared.rated), rated.decode) if prepared.rated else (),
    )
    if kept := await read(store, layout.memory(digest), DataMemory):  # formats 1 and 2 have none
        dataset = replace(dataset, stages=kept.stages, memory=kept.memory)
    return Earlier(domain, dataset)
