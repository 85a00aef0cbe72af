"""A successor's models."""

from hyperagents.api.base import BadInput, Json
from hyperagents.api.errors import parse
from hyperagents.api.judges import JUDGE, SECOND_JUDGE
from hyperagents.api.run import Prepared
from hyperagents.api.spec import EMBEDDING, OFFLINE, Model, RunSpec
from hyperagents.gateway.providers.models import provider_of, stand_in
from hyperagents.inputs.init.draft import model_entry

# The role that tasks get a new model in, if `task` also grades them.
OWN_ROLE = "agent"
ACCESS = ("api_base", "protocols", "api_key_from", "credentials_from")


def with_task_model(spec: RunSpec, prepared: Prepared, asked: str | Json) -> RunSpec:
    """Changes the model that answers tasks. Editors, judges and simulated users keep theirs."""
    if asked == SECOND_JUDGE:
        raise BadInput(f"--model: only the verdict may use {SECOND_JUDGE}; name another model")
    kept = {"meta", "user", JUDGE, SECOND_JUDGE, EMBEDDING, *(check.role for check in prepared.judges)}
    models, domains = dict(spec.models), []
    for domain in spec.domains:
        new, role = _chosen(spec, domain.model, asked, "--model"), domain.model
        if new != spec.models[role]:
            role = role if role not in kept else "task" if "task" not in kept else OWN_ROLE
            models[role] = new
        domains.append(domain.but(model=role))
    may_have_user = any(each.is_conversation and not each.asks_once for each in prepared.domains)
    if may_have_user and models["task"] != spec.models["task"]:
        models.setdefault("user", spec.models["task"])
    return spec.but(models=models, domains=domains)


def with_meta_model(spec: RunSpec, asked: str | Json) -> RunSpec:
    return spec.but(models=spec.models | {"meta": _chosen(spec, "meta", asked, "meta_model")})


def _chosen(spec: RunSpec, role: str, asked: str | Json, where: str) -> Model:
    """A name is a key of `spec.models`, or litellm's name for a model."""
    if not isinstance(asked, str):
        return parse(Model, asked, where)
    if not asked:
        raise BadInput(f"{where}: it is empty; give a name such as openai/gpt-6-luna")
    if asked in spec.models:
        return spec.models[asked]
    if (own := spec.models[role]).name == asked:
        return own
    new = stand_in(own, asked)
    if asked == OFFLINE:
        return new
    kin = [
        each for each in spec.models.values() if each.name != OFFLINE and provider_of(each.name) == provider_of(asked)
    ]
    if own not in kin:
        # Another role may already say how this provider, or this very model, is reached.
        known = next((each for each in kin if each.name == asked), kin[0] if kin else None)
        access = known or Model.model_validate(model_entry(asked))
        new = new.but(**{name: getattr(access, name) for name in ACCESS})
    twins = (each for each in kin if (each.name, each.api_base) == (asked, new.api_base))
    return new.but(price=next((each.price for each in twins), None))
