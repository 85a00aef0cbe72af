"""Checks each judge against people's ratings, before the search is paid for."""

from pathlib import Path

from hyperagents.agents.relay import Relay
from hyperagents.api.run import Prepared, PreparedDomain
from hyperagents.api.spec import RunSpec
from hyperagents.archive import layout
from hyperagents.archive.store import required
from hyperagents.gateway.client import GatewayClient
from hyperagents.inputs import domain_packages
from hyperagents.inputs.datasets import open_domain
from hyperagents.inputs.judges import can_be_checked
from hyperagents.trials import rated
from hyperagents.trials.grading import Grading
from hyperagents.trials.judge_check import check_judge


async def with_checked_judges(prepared: Prepared, spec: RunSpec, gateway: GatewayClient, scratch: Path) -> Prepared:
    """The domains' data and code must be in the archive, from where trials will read them too."""
    return prepared.but(domains=[await _checked(each, spec, gateway, scratch) for each in prepared.domains])


async def _checked(prepared: PreparedDomain, spec: RunSpec, gateway: GatewayClient, scratch: Path) -> PreparedDomain:
    if not (prepared.rated and prepared.judges and prepared.judges[0].result == "Unchecked"):
        return prepared
    if folder := await domain_packages.unpacked(gateway, prepared, scratch):
        domain_packages.activate(folder)
    domain = await open_domain(gateway, spec.domain(prepared.name), prepared, scratch)
    if not can_be_checked(domain):
        return prepared
    grading = Grading(domain, prepared, spec, Relay(gateway), None, after_search=False)
    grading.require_fit_machine()
    answers = await required(gateway, layout.rated(prepared.digest, prepared.rated), rated.decode)
    return prepared.but(judges=[await check_judge(grading, each, answers, is_kept=True) for each in prepared.judges])
