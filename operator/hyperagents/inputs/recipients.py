"""Who will be sent the text of a run's data."""

from collections.abc import Sequence
from urllib.parse import urlsplit

from hyperagents.api.spec import OFFLINE, Model, RunSpec
from hyperagents.domain import Domain
from hyperagents.domain.registry import judges_of
from hyperagents.gateway.providers.models import provider_of


def recipients(spec: RunSpec, domains: Sequence[Domain]) -> dict[str, list[str]]:
    """By provider or host, the roles that it serves."""
    models = dict(spec.models)
    if any(domain.has_user for domain in domains):
        models.setdefault("user", models["task"])
    beyond_train = {each.model for each in spec.domains} | set(spec.agent.models or ())
    beyond_train |= {role for each in domains for role in judges_of(each)}
    found: dict[str, list[str]] = {}
    for role in sorted(models, key=lambda role: (role == "meta", role != "task", role)):
        if models[role].name != OFFLINE:
            is_editor_only = role == "meta" and role not in beyond_train
            found.setdefault(_provider(models[role]), []).append("meta: train tasks only" if is_editor_only else role)
    for service in spec.agent.services or ():
        found.setdefault(_host(service.url), []).append(f"the service {service.name}")
    return found


def _provider(model: Model) -> str:
    return _host(model.api_base) if model.api_base else provider_of(model.name) or model.name


def _host(url: str) -> str:
    """Without a user's name or password."""
    return urlsplit(url).netloc.rpartition("@")[2]
