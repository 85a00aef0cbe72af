"""Calls a run's models through litellm, and sorts each failure by whose fault it is."""

import asyncio
import functools
import os
import random
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from hyperagents.api.base import Json
from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.run import Spend
from hyperagents.api.spec import EMBEDDING, OFFLINE, Budget, Model
from hyperagents.gateway import offline, pricing
from hyperagents.gateway.ledger import Ledger
from hyperagents.gateway.metrics import RoleMetrics
from hyperagents.gateway.request import Rejected, Request, parse_chat, parse_embedding

Credentials = Callable[[str, Model], Mapping[str, str]]
"""litellm arguments for the model of this role. Raises Blocked when its Secret is missing."""

REPLY_SECONDS = 600
MOST_TRIES = 5
THROTTLED_SECONDS = 900
LONGEST_PAUSE = 120
# The gateway sets these, and what a call may cost depends on them.
RESERVED_PARAMETERS = ("model", "messages", "n", "stream", "max_tokens", "max_completion_tokens", "api_key", "api_base")
PROBE = b'{"messages": [{"role": "user", "content": "Say OK."}]}'
EMBEDDING_PROBE = b'{"input": "OK"}'
RATES = (
    "input_cost_per_token",
    "output_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
)


@dataclass(frozen=True)
class Caller:
    after_search: bool
    is_gone: Callable[[], bool]


class _Outage(Exception):
    def __init__(self, cause: str, *, throttled: bool = False, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.throttled, self.retry_after = throttled, retry_after


class Provider:
    """The model of one role."""

    def __init__(self, role: str, model: Model, credentials: Credentials, ledger: Ledger, metrics: RoleMetrics) -> None:
        self.role, self.model, self._credentials, self._ledger = role, model, credentials, ledger
        self._metrics, self._slots = metrics, asyncio.Semaphore(model.max_concurrent)
        self._has_answered, self._checked_under = False, ledger.budget

    async def check(self) -> None:
        """Finds what can be found without making a call."""
        if self.model.name != OFFLINE:
            await asyncio.to_thread(pricing.load_litellm)
        check_model(self.role, self.model, self._ledger.budget)
        if self.model.name != OFFLINE:
            self._access()
            _introduce(self.model.name, "embedding" if self.role == EMBEDDING else "chat")

    async def call(self, body: bytes, caller: Caller) -> tuple[Json, Spend]:
        """Raises Rejected for the agent's mistakes, and Blocked for everyone else's."""
        request = self._parse(body)
        if not self._has_answered or self._checked_under != self._ledger.budget:
            await self.check()
            self._checked_under = self._ledger.budget
        try:
            return await self._with_retries(request, caller)
        except Rejected:
            if self._has_answered:
                raise
            # A wrong model name or parameter looks like the agent's mistake, until the plainest request fails too.
            try:
                await self._with_retries(self._parse(EMBEDDING_PROBE if self.role == EMBEDDING else PROBE), caller)
            except Rejected as error:
                raise self._refused(str(error), "check its name and parameters") from None
            raise

    def _parse(self, body: bytes) -> Request:
        return parse_embedding(body) if self.role == EMBEDDING else parse_chat(body, self.model)

    async def _with_retries(self, request: Request, caller: Caller) -> tuple[Json, Spend]:
        tries, began = 0, time.monotonic()
        async with self._slots:
            while True:
                try:
                    return await self._call(request, caller)
                except _Outage as outage:
                    tries += 1
                    if time.monotonic() - began > THROTTLED_SECONDS if outage.throttled else tries >= MOST_TRIES:
                        message = f"spec.models.{self.role} gave no answer in {tries} tries: {outage}"
                        raise Blocked(Reason.PROVIDER_UNAVAILABLE, message) from None
                    pause = outage.retry_after or 2 ** min(tries, 6) * random.uniform(0.25, 0.5)
                    await asyncio.sleep(min(LONGEST_PAUSE, pause))

    async def _call(self, request: Request, caller: Caller) -> tuple[Json, Spend]:
        access = {} if self.model.name == OFFLINE else self._access()
        worst = pricing.worst_cost(self.model, request)
        async with self._ledger.reserve(self.role, worst, after_search=caller.after_search) as reservation:
            if caller.is_gone():  # its task is run again, and must not be paid for here too
                reservation.cost = Spend()
                raise Blocked(Reason.INTERRUPTED, "the worker that asked is gone")
            try:
                with self._metrics.seconds.time():
                    reply, litellm_usd = await self._complete(request, access)
            except Exception as error:
                if not _may_be_billed(error):
                    reservation.cost = Spend()
                blamed = self._blame(error, access)
                self._metrics.errors[_cause(blamed)].inc()
                raise blamed from None
            reservation.cost = pricing.actual_cost(self.model, reply, litellm_usd) or worst
        if not reply.get("data" if self.role == EMBEDDING else "choices"):
            raise _Outage("the reply is empty")
        self._has_answered = True
        return reply, reservation.cost

    async def _complete(self, request: Request, access: Mapping[str, str]) -> tuple[Json, Any]:
        if self.model.name == OFFLINE:
            return offline.complete(request.arguments), None
        # Agents are written for one model and run on another, so a setting that this one lacks is dropped.
        defaults = {"timeout": REPLY_SECONDS, "drop_params": True}
        fixed = {"model": self.model.name, "max_retries": 0}
        arguments = defaults | request.arguments | self.model.parameters | dict(access) | fixed
        litellm = pricing.load_litellm()
        response = await (litellm.aembedding if self.role == EMBEDDING else litellm.acompletion)(**arguments)
        return response.model_dump(mode="json", warnings=False), response._hidden_params.get("response_cost")

    def _access(self) -> dict[str, str]:
        access = dict(self._credentials(self.role, self.model))
        variable = None if access else _key_variable(self.model.name)
        if variable and not os.environ.get(variable):
            if not self.model.api_base:
                mend = f"set apiKeyFrom, or under `hyperagents run` the variable {variable}"
                raise Blocked(Reason.KEY_MISSING, f"spec.models.{self.role} has no key; {mend}")
            access["api_key"] = "none"  # a server of your own may need none, but litellm does
        return access | ({"api_base": self.model.api_base} if self.model.api_base else {})

    def _blame(self, error: Exception, access: Mapping[str, str]) -> Exception:
        if self.model.name == OFFLINE:
            return Rejected(f"the offline model cannot read this request: {error!r}")
        litellm, status = pricing.load_litellm(), getattr(error, "status_code", None)
        # Providers quote keys in their errors, and this text goes to agents and into status.
        cause = str(error).split("\nTraceback")[0]
        secrets = [value for name, value in access.items() if name != "api_base"]
        for secret in (*secrets, os.environ.get(_key_variable(self.model.name) or "", "")):
            cause = cause.replace(secret, "[secret]") if len(secret) > 5 else cause
        if isinstance(error, litellm.ContextWindowExceededError):
            return Rejected(cause, "context_length_exceeded")
        if status in (401, 402, 403, 404) or re.search("insufficient_quota|credit balance", cause):
            return self._refused(cause, "check its name, address, key and credit")
        if status in (400, 413, 422):
            return Rejected(cause)
        retry_after = str((getattr(error, "litellm_response_headers", None) or {}).get("retry-after", ""))
        seconds = float(retry_after) if re.fullmatch(r"\d+(\.\d+)?", retry_after) else 0
        return _Outage(cause, throttled=status == 429, retry_after=seconds)

    def _refused(self, cause: str, mend: str) -> Blocked:
        return Blocked(Reason.MODEL_REFUSED, f"spec.models.{self.role} is refused; {mend}. The provider says: {cause}")


def _cause(error: Exception) -> str:
    if isinstance(error, _Outage):
        return "throttled" if error.throttled else "outage"
    return "rejected" if isinstance(error, Rejected) else "refused"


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
def _introduce(name: str, mode: str) -> None:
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


def _may_be_billed(error: Exception) -> bool:
    """A provider bills neither an error status nor a request that never reached it. Anything else may be billed."""
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    for cause in causes:
        kind = type(cause).__name__
        if kind in ("ConnectError", "ConnectTimeout", "ClientConnectorError", "HTTPStatusError"):
            return False
    status = getattr(error, "status_code", None)
    return not (isinstance(status, int) and 400 <= status < 500 and status != 408)
