"""The prepare Job: checks everything that the user gave, and copies it into the archive. It calls no model."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from hyperagents.api.base import BadInput
from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.records import PrepareOrder
from hyperagents.api.run import Prepared
from hyperagents.api.settings import SourceSettings
from hyperagents.api.spec import RunSpec
from hyperagents.archive.history import History
from hyperagents.archive.tree import BadTree, Tree
from hyperagents.worker import seed
from hyperagents.worker.datasets import LoadedDomain, load_domain
from hyperagents.worker.gateway_client import GatewayClient
from hyperagents.worker.sources import fetch


@dataclass(frozen=True)
class Seed:
    tree: Tree
    source: str | None = None


def load_seed(spec: RunSpec, domains: list[LoadedDomain], settings: SourceSettings, scratch: Path) -> Seed:
    if not spec.agent.source:
        return Seed(seed.built_in_seed())
    fetched = fetch(spec.agent.source, seed.FIELD, settings, scratch)
    private = [*settings.private, *(path for domain in domains for path in domain.read_from)]
    return Seed(seed.seed_from(fetched.path, private), fetched.identity)


async def prepare(
    spec: RunSpec, work: PrepareOrder, settings: SourceSettings, gateway: GatewayClient, scratch: Path
) -> Prepared:
    def load() -> tuple[Seed, list[LoadedDomain]]:
        domains = [load_domain(spec, index, settings, scratch) for index in range(len(spec.domains))]
        return load_seed(spec, domains, settings, scratch), domains

    with History(scratch / "history") as history:
        try:
            agent, domains = await asyncio.to_thread(load)
            commit = history.commit(agent.tree, None, "Generation 0: the seed")
        except BadInput as error:
            raise Blocked(Reason.INVALID_DATA, str(error)) from None
        except BadTree as error:
            raise Blocked(Reason.INVALID_DATA, f"{seed.FIELD}: {error}") from None
        await gateway.check()
        await history.save(gateway, commit, None)
    for domain in domains:
        await domain.save(gateway)
    prepared = [each.prepared.but(grader=work.graders.get(each.prepared.name, [])) for each in domains]
    return Prepared(seed_commit=commit, agent_source=agent.source, domains=prepared)
