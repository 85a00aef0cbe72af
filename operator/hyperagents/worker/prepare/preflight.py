"""One small request to each model that the run will use, so that a wrong name or key is found before any work."""

from collections.abc import Sequence

from hyperagents.api.run import Prepared
from hyperagents.api.spec import EMBEDDING, RunSpec
from hyperagents.domain import Domain
from hyperagents.domain.registry import judges_of
from hyperagents.gateway.client import GatewayClient


async def try_models(spec: RunSpec, prepared: Prepared, domains: Sequence[Domain], gateway: GatewayClient) -> None:
    if spec.generations:
        await gateway.probe("meta", preflight=True, tools=prepared.has_built_in_editor(spec))
    roles = [domain.model for domain in spec.domains] + [role for domain in domains for role in judges_of(domain)]
    roles += [check.role for check in prepared.judges]
    roles += [spec.user_role for domain in domains if domain.has_user]
    if EMBEDDING in spec.models:
        roles.append(EMBEDDING)
    with_tools = {each.model for each, domain in zip(spec.domains, domains, strict=True) if domain.has_tools}
    for role in dict.fromkeys(roles):
        tools = bool(prepared.is_text) and role in with_tools  # an agent with code may put them to its model otherwise
        await gateway.probe(role, preflight=True, tools=tools, extras=role == roles[0])
