"""Copies a run's tasks into the archive of its successor, so that the earlier data file is not needed."""

from hyperagents.api.run import EvolutionRun
from hyperagents.api.spec import DomainSpec, RunSpec
from hyperagents.archive import layout
from hyperagents.archive.store import Store, copy_keys
from hyperagents.records.earlier_data import EarlierData, EarlierDomain


async def copy_earlier_data(source: Store, earlier: EvolutionRun, spec: RunSpec, target: Store) -> None:
    """`spec` is the successor's."""
    assert earlier.status.prepared
    domains = {}
    for ours in spec.domains:
        if not (theirs := _counterpart(ours, spec, earlier.spec)):
            continue
        prepared = earlier.status.prepared.domain(theirs.name)
        # A domain that never had data makes its own tasks, and tasks in containers are never merged.
        if (theirs.data or prepared.source) and not (prepared.containers and ours.data):
            await copy_keys(source, await source.keys(layout.data(prepared.digest)), target)
            domains[ours.name] = EarlierDomain(prepared=prepared, options=theirs.options)
    await target.put(layout.EARLIER_DATA, EarlierData(domains=domains).encode())


def _counterpart(ours: DomainSpec, spec: RunSpec, earlier: RunSpec) -> DomainSpec | None:
    """The domain with the same name. A run's only domain may have been renamed."""
    only = earlier.domains[0]
    if len(spec.domains) == len(earlier.domains) == 1 and (ours.type or ours.name) == (only.type or only.name):
        return only
    return next((each for each in earlier.domains if each.name == ours.name), None)
