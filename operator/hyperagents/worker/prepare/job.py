"""The prepare Job: checks everything that the user gave, and copies it into the archive. It calls no model."""

import asyncio
from pathlib import Path

from hyperagents.api.base import BadInput
from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.records import Members, PrepareOrder
from hyperagents.api.run import Prepared
from hyperagents.api.spec import RunSpec
from hyperagents.archive import layout
from hyperagents.archive.history import History, load_tree
from hyperagents.archive.parts import get_file
from hyperagents.archive.store import Store, read
from hyperagents.archive.tree import BadTree
from hyperagents.runtime.settings import SourceSettings
from hyperagents.worker.gateway_client import GatewayClient
from hyperagents.worker.prepare import packages, seed
from hyperagents.worker.prepare.datasets import LoadedDomain, load_domain
from hyperagents.worker.prepare.seed import Seed
from hyperagents.worker.prepare.sources import fetch, uploaded


async def load_seed(
    spec: RunSpec,
    work: PrepareOrder,
    domains: list[LoadedDomain],
    settings: SourceSettings,
    store: Store,
    scratch: Path,
) -> Seed:
    if transfer := spec.agent.from_run:
        tree, first = await load_tree(store, work.origin), await load_tree(store, work.origin[:1])
        reset = seed.PARTS[transfer.reset] if transfer.reset else ()
        return seed.completed(seed.restored(tree, first, reset), work.origin[-1], spec)
    if not spec.agent.source:
        return seed.completed(seed.built_in(), None, spec)
    fetched = await asyncio.to_thread(fetch, spec.agent.source, seed.FIELD, settings, scratch)
    private = [*settings.private, *(path for domain in domains for path in domain.read_from)]
    return seed.completed(seed.from_folder(fetched.path, private), fetched.identity, spec)


async def check_members(spec: RunSpec, domains: list[LoadedDomain], store: Store) -> None:
    """Predictions from another run mean something only on the very same tasks."""
    if spec.search.ensemble_only and (borrowed := await read(store, layout.MEMBERS, Members)):
        for domain in (each.prepared for each in domains if each.prepared.sizes["train"]):
            if borrowed.digests.get(domain.name) != domain.digest:
                mend = "give it that run's name, data, options and splitSeed"
                raise BadInput(f"spec.search.ensemble.fromRun: that run did not have the domain {domain.name}; {mend}")


async def prepare(
    spec: RunSpec, work: PrepareOrder, settings: SourceSettings, gateway: GatewayClient, scratch: Path
) -> Prepared:
    def install() -> Path:
        wheels = spec.agent.wheels and fetch(spec.agent.wheels, "spec.agent.wheels", settings, scratch)
        return packages.install(spec.agent, wheels.path if wheels else None, scratch)

    for field, source in spec.sources().items():
        if source.upload:
            with uploaded(source.upload, scratch).open("w+b") as file:
                if not await get_file(gateway, layout.upload, source.upload, file):
                    mend = "run `hyperagents submit` on the manifest that has the path"
                    raise Blocked(Reason.SOURCE_UNREADABLE, f"{field}: its upload is not in this namespace; {mend}")
    with History(scratch / "history") as history:
        try:
            domains = [
                await asyncio.to_thread(load_domain, spec, n, settings, scratch) for n in range(len(spec.domains))
            ]
            await check_members(spec, domains, gateway)
            agent = await load_seed(spec, work, domains, settings, gateway, scratch)
            commit = history.commit(agent.tree, None, "Generation 0: the seed")
        except BadInput as error:
            raise Blocked(Reason.INVALID_DATA, str(error)) from None
        except BadTree as error:
            raise Blocked(Reason.INVALID_DATA, f"{seed.FIELD}: {error}") from None
        await gateway.check()
        await history.save(gateway, commit, None)
        tree = history.tree_id(commit)
    installed = await asyncio.to_thread(install) if spec.agent.requirements else None
    for domain in domains:
        await domain.save(gateway)
    return Prepared(
        seed_commit=commit,
        seed_tree=tree,
        agent_source=agent.source,
        added=list(agent.added),
        packages=await packages.save(gateway, installed, spec.agent) if installed else None,
        domains=[each.prepared.but(grader=work.graders.get(each.prepared.name, [])) for each in domains],
    )
