"""Sends one request to a model, through litellm, and reports what came of it. It never tries again."""

import functools
import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from hyperagents.api.base import Json
from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.spec import EMBEDDING, OFFLINE, Budget, Model
from hyperagents.api.spend import Spend
from hyperagents.faults.calls import Failure
from hyperagents.gateway import offline, pricing
from hyperagents.gateway.request import Rejected, Request
from hyperagents.runtime.clock import time_limit

Credentials = Callable[[str, Model], Mapping[str, str]]
"""litellm arguments for the model of this role. Raises Blocked when its Secret is missing."""

REPLY_SECONDS = 600
# The gateway sets these, and what a call may cost depends on them.
RESERVED_PARAMETERS = ("model", "messages", "n", "stream", "max_tokens", "max_completion_tokens", "api_key", "api_base")
RATES = (
    "input_cost_per_token",
    "output_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
)
# Finish reasons that stand for a failure on the provider's side. litellm reports them as `stop`.
BROKEN_OFF = re.compile(r"(\w+_)?error|insufficient_system_resource|abort(ed)?|cancell?ed|timeout", re.IGNORECASE)
NEVER_SENT = ("ConnectError", "ConnectTimeout", "ClientConnectorError", "ModuleNotFoundError")


@dataclass(frozen=True)
class Sent:
    """Either `reply` or `failure` is set."""

    cost: Spend | None
    """None if it may have been billed, and the provider did not say how much."""
    reply: Json | None = None
    failure: Failure | None = None


async def send(role: str, model: Model, request: Request, access: Mapping[str, str]) -> Sent:
    if model.name == OFFLINE:
        try:
            reply = offline.complete(request.arguments)
        except Exception as error:
            raise Rejected(f"the offline model cannot read this request: {error!r}") from None
        return Sent(pricing.actual_cost(model, reply, None), reply)
    # Agents are written for one model and run on another, so a setting that this one lacks is dropped.
    defaults: Json = {"timeout": REPLY_SECONDS, "drop_params": True}
    arguments: Json = (
        defaults | request.arguments | model.parameters | dict(access) | {"model": model.name, "max_retries": 0}
    )
    litellm = pricing.load_litellm()
    try:
        # litellm's timeout is for each read, so a reply that trickles would never meet it.
        async with time_limit(float(arguments["timeout"])):
            response = await (litellm.aembedding if role == EMBEDDING else litellm.acompletion)(**arguments)
    except TimeoutError:
        return Sent(None, failure=Failure(f"no whole reply came in {arguments['timeout']} s", silent=True))
    except Exception as error:
        return _failed(error, [*_secrets(model, access)])
    # Through bytes, since a lone surrogate could not be stored.
    reply = json.loads(
        json.dumps(response.model_dump(warnings=False), ensure_ascii=False, default=str).encode(errors="replace")
    )
    cost = pricing.actual_cost(model, reply, response._hidden_params.get("response_cost"))
    if flaw := _flaw(reply, role):
        return Sent(cost, failure=Failure(flaw))
    return Sent(cost, reply)


async def warm_up() -> None:
    """litellm imports much on its first call. In a real one that would run against the deadline, and be billed."""
    messages = [{"role": "user", "content": "OK"}]
    await pricing.load_litellm().acompletion(model="openai/gpt-4o", messages=messages, mock_response="OK")


def _flaw(reply: Json, role: str) -> str | None:
    """The error inside a reply that came with status 200."""
    if not reply.get("data" if role == EMBEDDING else "choices"):
        return "the reply is empty"
    for choice in reply.get("choices") or ():
        own = choice.get("provider_specific_fields") or {}
        if own.get("error") or BROKEN_OFF.fullmatch(str(own.get("native_finish_reason") or choice["finish_reason"])):
            return f"the reply broke off: {own.get('error') or own.get('native_finish_reason') or 'error'}"
    return None


def _failed(error: Exception, secrets: list[str]) -> Sent:
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    kinds = {type(cause).__name__ for cause in causes}
    status: Any = getattr(error, "status_code", None)
    if "ModuleNotFoundError" in kinds:  # a package that this provider's login needs
        status = 401
    elif not isinstance(status, int) or (status == 422 and "HTTPStatusError" not in kinds):
        status = None  # litellm gives 422 to an error inside a 200

    text = str(error).split("\nTraceback")[0]
    bodies = (body for cause in causes if isinstance(body := getattr(cause, "body", None), dict))
    if (code := next((str(body["code"]) for body in bodies if body.get("code")), "")) not in text:
        text += f" ({code})"
    for secret in secrets:  # providers quote keys in their errors, and this text goes to agents and into status
        text = text.replace(secret, "[secret]") if len(secret) > 5 else text
    retry_after = str((getattr(error, "litellm_response_headers", None) or {}).get("retry-after", ""))
    seconds = float(retry_after) if re.fullmatch(r"\d+(\.\d+)?", retry_after) else 0
    never_sent = not kinds.isdisjoint(NEVER_SENT)
    failure = Failure(text, status, seconds, silent="Timeout" in kinds and not never_sent)
    # A provider bills neither an error status nor a request that never reached it. Anything else may be billed.
    is_free = never_sent or "HTTPStatusError" in kinds or (status is not None and 400 <= status < 500 and status != 408)
    return Sent(Spend() if is_free else None, failure=failure)


def _secrets(model: Model, access: Mapping[str, str]) -> list[str]:
    given = [value for name, value in access.items() if name != "api_base"]
    return [*given, os.environ.get(_key_variable(model.name) or "", "")]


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


def check_model(role: str, model: Model, budget: Budget) -> None:
    where = f"spec.models.{role}"
    if reserved := [name for name in RESERVED_PARAMETERS if name in model.parameters]:
        mend = "remove it, and use maxOutputTokens, apiKeyFrom or apiBase"
        raise Blocked(Reason.INVALID_SPEC, f"{where}.parameters.{reserved[0]}: the gateway sets this; {mend}")
    if model.name == OFFLINE:
        if role == EMBEDDING:
            raise Blocked(Reason.INVALID_SPEC, f"{where}.name: the offline model makes no embeddings; name another")
        return
    if not _provider_of(model.name):
        mend = f"write it as provider/model, such as openai/{model.name} for an OpenAI-compatible server"
        raise Blocked(Reason.INVALID_SPEC, f"{where}.name: litellm knows no provider for {model.name!r}; {mend}")
    if budget.usd and pricing.price(model, highest=True) is None:
        mend = "set its inputPerMillion and outputPerMillion, or budget in tokens alone"
        raise Blocked(Reason.PRICE_UNKNOWN, f"{where}.price: no price is known for {model.name!r}; {mend}")


@functools.cache
def _provider_of(name: str) -> str | None:
    litellm = pricing.load_litellm()
    try:
        return str(litellm.get_llm_provider(name)[1])
    except litellm.BadRequestError:
        return None


@functools.cache
def introduce(name: str, mode: str) -> None:
    """litellm searches its tables again and again in each call to a model that is not in them, as your own is not."""
    litellm = pricing.load_litellm()
    # With other providers, an entry also decides which settings are passed on.
    if (provider := _provider_of(name)) in ("openai", "hosted_vllm"):
        try:
            litellm.get_model_info(name)
        except Exception:  # litellm raises a bare Exception for a model that it does not know
            unpriced = dict.fromkeys(RATES, 0)
            litellm.register_model({name: {"litellm_provider": provider, "mode": mode} | unpriced})


def _key_variable(name: str) -> str | None:
    """The variable that holds this provider's key, if a key is all that it needs."""
    variable = f"{_provider_of(name)}_API_KEY".upper()
    if os.environ.get(variable):
        return variable
    missing = pricing.load_litellm().validate_environment(name)["missing_keys"]
    return variable if variable in missing and all(each.endswith("_API_KEY") for each in missing) else None
