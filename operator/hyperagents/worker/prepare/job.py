"""The prepare Job: checks everything that the user gave, and copies it into the archive."""

import asyncio
import hashlib
from dataclasses import replace
from pathlib import Path

from hyperagents.agents.editor_files import editor_version, task_files_digest
from hyperagents.agents.variables import check_variables
from hyperagents.api.base import BadInput
from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.run import Packages, Prepared
from hyperagents.api.spec import RunSpec
from hyperagents.archive import layout
from hyperagents.archive.history import History
from hyperagents.archive.parts import get_file
from hyperagents.archive.store import Store
from hyperagents.archive.tree import BadTree
from hyperagents.gateway.client import GatewayClient
from hyperagents.inputs import (
    domain_packages,
    heritage,
    inherited,
    mounts,
    other_agents,
    packages,
    past,
    production,
    seed,
)
from hyperagents.inputs.datasets import LoadedDomain, load_domain, private_of, roles_that_see
from hyperagents.inputs.earlier_data import earlier_data
from hyperagents.inputs.judges import check_second_judge
from hyperagents.inputs.seed import Seed
from hyperagents.inputs.sources import fetch, place_in_repository, uploaded
from hyperagents.records.ancestry import Ancestry
from hyperagents.records.orders import Order, PrepareOrder
from hyperagents.runtime.settings import SourceSettings
from hyperagents.worker.prepare.judges import with_checked_judges
from hyperagents.worker.prepare.preflight import try_models
from hyperagents.worker.prepare.review import Review

MOST_NOTICES = 64


async def prepare(
    order: Order, work: PrepareOrder, settings: SourceSettings, gateway: GatewayClient, scratch: Path
) -> Prepared:
    settings = settings.but(uploads=scratch)
    for field, source in order.spec.sources().items():
        if source.upload:
            with uploaded(source.upload, scratch).open("w+b") as file:
                if not await get_file(gateway, layout.upload, source.upload, file):
                    fix = "run `hyperagents submit` on the manifest that has the path"
                    raise Blocked(Reason.SOURCE_UNREADABLE, f"{field}: its upload is not in this namespace; {fix}")
    try:
        check_variables(order.spec.agent)
        if order.prepared:
            prepared = await _again(Review(order.spec, order.prepared, work, settings, gateway, scratch))
        else:
            prepared = await _first(order.spec, work, settings, gateway, scratch)
        return await with_checked_judges(prepared, order.spec, gateway, scratch)
    except BadInput as error:
        raise Blocked(Reason.INVALID_DATA, str(error)) from None
    except BadTree as error:
        raise Blocked(Reason.INVALID_DATA, f"{seed.FIELD}: {error}") from None


async def _first(
    spec: RunSpec, work: PrepareOrder, settings: SourceSettings, gateway: GatewayClient, scratch: Path
) -> Prepared:
    ancestry = await inherited.ancestry_for(spec, gateway)
    domains = await _load_domains(spec, ancestry, settings, gateway, scratch)
    check_second_judge(spec, [each.prepared for each in domains])
    await other_agents.check_members(spec, domains, gateway)
    private = private_of(settings, domains)
    agent = await seed.load(spec, work, private, settings, gateway, scratch, [each.prepared for each in domains])
    saved = [
        await mounts.save(spec, where, private, settings, gateway, scratch) for where in spec.agent.mounts_by_field()
    ]
    listed = [
        each.prepared.but(
            grader=work.graders.get(asked.name, []),
            grader_named=asked.grader,
            grader_settings=work.settings_of_grader(asked.name),
        )
        for each, asked in zip(domains, spec.domains, strict=True)
    ]
    await gateway.check()
    held = [mount for mount, _ in saved]
    notices = [*agent.all_notices(), *(notice for _, said in saved for notice in said)]
    prepared = Prepared(seed_commit="", domains=listed, mounts=held or None, notices=notices)
    prepared = inherited.with_looks(prepared, ancestry, {each.prepared.name: each.dataset.splits for each in domains})
    prepared = await other_agents.with_other_agents(prepared, spec, private, settings, gateway, scratch)
    prepared = await _with_seed(prepared, agent, spec, settings, gateway, scratch)
    if spec.continues and spec.agent.source:
        found = await asyncio.to_thread(production.read, spec, agent, private, settings, scratch)
        prepared = await production.with_production(prepared, found, spec, gateway, scratch)
        prepared = prepared.but(notices=[*found.notices, *prepared.notices])
    await try_models(spec, prepared, [each.domain for each in domains], gateway)
    for role in roles_that_see(spec, domains):
        await gateway.probe(role, preflight=True, images=True)
    for domain in domains:
        await domain.save(gateway, settings)
    if spec.continues:
        prepared = prepared.but(notices=[*prepared.notices, *await past.save_past(prepared, gateway)])
    return prepared.but(notices=prepared.notices[:MOST_NOTICES])


async def _load_domains(
    spec: RunSpec, ancestry: Ancestry | None, settings: SourceSettings, store: Store, scratch: Path
) -> list[LoadedDomain]:
    """Domains that ask for the same packages share one copy."""
    domains, installed = [], dict[str, tuple[Path, Packages]]()
    for index, asked in enumerate(spec.domains):
        request = asked.model_dump_json(include={"requirements", "package_index", "wheels"})
        if asked.requirements and request not in installed:
            new = await asyncio.to_thread(domain_packages.install, asked, f"spec.domains[{index}]", settings, scratch)
            installed[request] = new, await packages.save(store, new)
        folder, saved = installed.get(request, (None, None))
        earlier = await earlier_data(spec, index, store)
        loaded = await asyncio.to_thread(load_domain, spec, index, settings, scratch, ancestry, folder, earlier)
        domains.append(replace(loaded, prepared=loaded.prepared.but(packages=saved)))
    return domains


async def _again(review: Review) -> Prepared:
    before = review.before
    prepared = before.but(domains=await review.domains())
    check_second_judge(review.spec, prepared.domains)
    for code in review.new_code:
        await review.store.put(layout.code(hashlib.sha256(code).hexdigest()), code)
    prepared = await review.with_other_agents(prepared.but(mounts=(held := await review.mounts()) or None))
    if agent := await review.new_seed(held):
        prepared = await inherited.for_new_seed(prepared, review.spec, review.store)
        prepared = await _with_seed(prepared, agent, review.spec, review.settings, review.store, review.scratch)
    if review.spec.continues:
        prepared = await review.with_production(prepared)
    has_new_grader = any(domain.grading != before.domain(domain.name).grading for domain in prepared.domains)
    return prepared.but(revision=before.revision + bool(agent or has_new_grader), notices=review.notices[:MOST_NOTICES])


async def _with_seed(
    prepared: Prepared, agent: Seed, spec: RunSpec, settings: SourceSettings, store: Store, scratch: Path
) -> Prepared:
    def install() -> Path:
        wheels = spec.agent.wheels and fetch(spec.agent.wheels, "spec.agent.wheels", settings, scratch)
        return packages.install(spec.agent, wheels.path if wheels else None, scratch)

    with History(scratch / "history") as history:
        # A seed that replaces another gets a commit of its own even if only its packages differ, and so new trials.
        message = "Generation 0: the seed" + (
            f"\n\nIt replaces {prepared.seed_commit}." if prepared.seed_commit else ""
        )
        await history.save(store, commit := history.commit(agent.tree, None, message), None)
        tree, folder = history.tree_id(commit), place_in_repository(spec.agent.source, settings)
        if agent.inherited:
            inheritance = await heritage.save_agents(agent.inherited, spec, agent.editor_paths, history, commit, store)
            prepared, folder = prepared.but(inheritance=inheritance), folder or agent.inherited.heritage.agent_folder
    installed = await asyncio.to_thread(install) if spec.agent.requirements else None
    request = packages.request_digest(spec.agent)
    return prepared.but(
        seed_commit=commit,
        seed_tree=tree,
        seed_task_files=task_files_digest(agent.tree, agent.editor_paths),
        seed_editor=editor_version(agent.tree, agent.editor_paths),
        editor_paths=list(agent.editor_paths) or None,
        is_text=agent.is_text or None,
        agent_source=agent.source,
        agent_folder=folder,
        added=list(agent.added),
        agent_settings=seed.settings_digest(spec.agent, prepared.mounts or ()),
        packages=await packages.save(store, installed, request, spec.agent.python_version) if installed else None,
    )
