"""Copies a run's tasks into the archive of its successor, so that the earlier data file is not needed."""

from hyperagents.api.run import EvolutionRun
from hyperagents.api.spec import DomainSpec, RunSpec
from hyperagents.archive import layout
from hyperagents.archive.store import Store, copy_keys
from hyperagents.records.ancestry import Ancestry
from hyperagents.records.earlier_data import EarlierData, EarlierDomain


async def copy_earlier_data(source: Store, earlier: EvolutionRun, spec: RunSpec, target: Store) -> None:
    """`spec` is the successor's."""
    domains = {}
    for ours in spec.domains:
        if found := await earlier_domain(source, earlier, spec, ours):
            await copy_keys(source, await source.keys(layout.data(found.prepared.digest)), target)
            domains[ours.name] = found
    await target.put(layout.EARLIER_DATA, EarlierData(domains=domains).encode())


async def earlier_domain(source: Store, earlier: EvolutionRun, spec: RunSpec, ours: DomainSpec) -> EarlierDomain | None:
    """None if the successor's domain has no use for the earlier run's tasks."""
    if not (earlier.status.prepared and (theirs := _counterpart(ours, spec, earlier.spec))):
        return None
    prepared = earlier.status.prepared.domain(theirs.name)
    # A domain that never had data makes its own tasks, and tasks in containers are never merged.
    if not (theirs.data or prepared.source) or (prepared.containers and ours.data):
        return None
    attached = [key.rpartition("/")[2] for key in await source.keys(layout.attachment(prepared.digest, ""))]
    return EarlierDomain(prepared=prepared, options=theirs.options, attachments=attached)


def under_our_names(ancestry: Ancestry, spec: RunSpec, earlier: RunSpec) -> Ancestry:
    """Groups are known by their domain's name, so a domain that was renamed must take its record along."""
    names = {theirs.name: ours.name for ours in spec.domains if (theirs := _counterpart(ours, spec, earlier))}
    ancestors = [
        each.but(tables=[table.but(domain=names.get(table.domain, table.domain)) for table in each.tables])
        for each in ancestry.ancestors
    ]
    return ancestry.but(ancestors=ancestors)


def _counterpart(ours: DomainSpec, spec: RunSpec, earlier: RunSpec) -> DomainSpec | None:
    """The domain with the same name. A run's only domain may have been renamed."""
    only = earlier.domains[0]
    if len(spec.domains) == len(earlier.domains) == 1 and (ours.type or ours.name) == (only.type or only.name):
        return only
    return next((each for each in earlier.domains if each.name == ours.name), None)
