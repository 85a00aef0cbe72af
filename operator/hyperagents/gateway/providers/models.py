"""What can be known of a model without calling it: its provider, its key, and whether its spec is sound."""

import functools
import importlib.util
import os
from collections.abc import Callable, Mapping

from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.spec import EMBEDDING, OFFLINE, Budget, Model
from hyperagents.gateway.providers import pricing

Credentials = Callable[[str, Model], Mapping[str, str]]
"""litellm arguments for the model of this role. Raises Blocked when its Secret is missing."""

# The gateway sets these, and what a call may cost depends on them.
RESERVED_PARAMETERS = (
    *("model", "messages", "input", "n", "stream", "api_key", "api_base"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens"),
)
OPENAI_STYLE = ("openai", "hosted_vllm", "custom_openai", "openai_like", "litellm_proxy", "lm_studio", "llamafile")
# By provider: the module that its login needs, and the extra that installs it.
LOGINS = {"vertex_ai": ("google.auth", "vertex"), "vertex_ai_beta": ("google.auth", "vertex")}


@functools.cache
def provider_of(name: str) -> str | None:
    litellm = pricing.load_litellm()
    try:
        return str(litellm.get_llm_provider(name)[1])
    except litellm.BadRequestError:
        return None


def is_own_server(model: Model) -> bool:
    return bool(model.api_base) and model.name != OFFLINE and provider_of(model.name) in OPENAI_STYLE


def check_model(role: str, model: Model, budget: Budget) -> None:
    where = f"spec.models.{role}"
    if reserved := [name for name in RESERVED_PARAMETERS if name in model.parameters]:
        fix = "remove it, and use maxOutputTokens, apiKeyFrom or apiBase"
        raise Blocked(Reason.INVALID_SPEC, f"{where}.parameters.{reserved[0]}: the gateway sets this; {fix}")
    if model.protocols and not is_own_server(model):
        fix = "remove it, or set apiBase and a name such as openai/my-model"
        raise Blocked(Reason.INVALID_SPEC, f"{where}.protocols is for a server of your own; {fix}")
    if model.protocols and set(model.protocols) == {"Messages"}:
        fix = "remove it, name the model anthropic/..., and give apiBase without /v1"
        raise Blocked(Reason.INVALID_SPEC, f"{where}.protocols: for a server that speaks only Messages, {fix}")
    if model.name == OFFLINE:
        if role == EMBEDDING:
            raise Blocked(Reason.INVALID_SPEC, f"{where}.name: the offline model makes no embeddings; name another")
        return
    if not provider_of(model.name):
        fix = f"write it as provider/model, such as openai/{model.name} for an OpenAI-compatible server"
        raise Blocked(Reason.INVALID_SPEC, f"{where}.name: litellm knows no provider for {model.name!r}; {fix}")
    if budget.usd and pricing.price(model) is None:
        fix = "set its inputPerMillion and outputPerMillion, or budget in tokens alone"
        raise Blocked(Reason.PRICE_UNKNOWN, f"{where}.price: no price is known for {model.name!r}; {fix}")


def stand_in(model: Model, name: str) -> Model:
    """The spec for using `name` in place of `model`.

    The address, key and parameters carry over only if the provider is the same.
    """
    if OFFLINE not in (name, model.name) and provider_of(name) == provider_of(model.name):
        return model.but(name=name, price=None)
    return Model(name=name, max_output_tokens=model.max_output_tokens, max_concurrent=model.max_concurrent)


def require_login_package(role: str, model: Model) -> None:
    module, extra = LOGINS.get(provider_of(model.name) or "", ("os", ""))
    try:
        is_installed = bool(importlib.util.find_spec(module))
    except (ImportError, ValueError):
        is_installed = False
    if not is_installed:
        fix = f"install hyperagents with the extra [{extra}]"
        raise Blocked(Reason.MODEL_REFUSED, f"spec.models.{role}: its login needs the package {module}; {fix}")


def access_to(role: str, model: Model, credentials: Credentials) -> dict[str, str]:
    """The litellm arguments that reach this model. Raises Blocked if it has no key."""
    if model.name == OFFLINE:
        return {}
    access = dict(credentials(role, model))
    variable = None if access else _key_variable(model.name)
    if variable and not os.environ.get(variable):
        if not model.api_base:
            fix = f"set apiKeyFrom, or under `hyperagents run` the variable {variable}"
            raise Blocked(Reason.KEY_MISSING, f"spec.models.{role} has no key; {fix}")
        access["api_key"] = "none"  # a server of your own may need none, but litellm does
    return access | ({"api_base": model.api_base} if model.api_base else {})


def secrets_of(model: Model, access: Mapping[str, str]) -> list[str]:
    given = [value for name, value in access.items() if name != "api_base"]
    return [*given, os.environ.get(_key_variable(model.name) or "", "")]


@functools.cache
def introduce(name: str, mode: str) -> None:
    """Registers a model that is not in litellm's tables, such as one on the user's own server.

    Otherwise litellm would search its tables repeatedly in each call, simulate streams from whole replies, and ask
    localhost about an Ollama model that is served elsewhere.
    """
    provider = provider_of(name)
    if provider in ("ollama", "ollama_chat"):
        entry = {"litellm_provider": provider, "mode": mode, "supports_function_calling": provider == "ollama_chat"}
        pricing.load_litellm().model_cost.setdefault(name, entry)
    # With other providers, an entry also decides which settings are passed on.
    elif provider in ("openai", "hosted_vllm") and not pricing.listing(name):
        unpriced = dict.fromkeys((pricing.INPUT, pricing.OUTPUT, pricing.CACHE_READ, pricing.CACHE_WRITE), 0)
        entry = {"litellm_provider": provider, "mode": mode, "supports_native_streaming": True}
        pricing.load_litellm().register_model({name.replace("/responses/", "/"): entry | unpriced})


def _key_variable(name: str) -> str | None:
    """The variable that holds this provider's key, if a key is all that it needs."""
    variable = f"{provider_of(name)}_API_KEY".upper()
    if os.environ.get(variable):
        return variable
    missing = pricing.load_litellm().validate_environment(name)["missing_keys"]
    return variable if variable in missing and all(each.endswith("_API_KEY") for each in missing) else None
