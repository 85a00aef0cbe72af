"""What a call may cost at worst, and what it did cost."""

import functools
import gc
import os
from types import ModuleType
from typing import Any

from hyperagents.api.base import Json
from hyperagents.api.spec import OFFLINE, Model, Price
from hyperagents.api.spend import Spend
from hyperagents.gateway.request import Request

FREE = Price(input_per_million=0, output_per_million=0)
MOST_TOKENS = 10**18  # a false count must still fit a float


@functools.cache
def load_litellm() -> ModuleType:
    """Takes seconds and hundreds of megabytes, so only a run with a real model pays for it."""
    # Otherwise importing it fetches prices, which could then change in mid-run, and reads a .env file.
    os.environ |= {
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
        "LITELLM_MODE": "PRODUCTION",
    }
    gc.disable()  # it makes a million objects, and no garbage
    try:
        import litellm
    finally:
        gc.freeze()
        gc.enable()

    litellm.disable_hf_tokenizer_download = True
    litellm.suppress_debug_info = True
    module: ModuleType = litellm
    return module


def price(model: Model, *, highest: bool) -> Price | None:
    """None if unknown. The highest covers cache writes and long prompts, which cost more than the list price."""
    return model.price or (FREE if model.name == OFFLINE else _listed_price(model.name, highest))


@functools.cache
def _listed_price(name: str, highest: bool) -> Price | None:
    litellm = load_litellm()
    try:
        info = litellm.model_cost.get(name) or litellm.get_model_info(name)
    except Exception:  # litellm raises a bare Exception for a model that it does not know
        return None

    def rate(listed: str, *dearer: str) -> float:
        names = [n for n in info if n.startswith((listed, *dearer)) and "priority" not in n] if highest else [listed]
        return 1e6 * max((info[n] for n in names if isinstance(info.get(n), int | float)), default=0)

    found = Price(
        input_per_million=rate("input_cost_per_token", "cache_creation_input_token_cost"),
        output_per_million=rate("output_cost_per_token", "output_cost_per_reasoning_token"),
    )
    return None if found == FREE else found  # litellm gives 0 for many models that it cannot price


def cost_at(rates: Price | None, input_tokens: int, output_tokens: int) -> Spend:
    rates = rates or FREE
    usd = (input_tokens * rates.input_per_million + output_tokens * rates.output_per_million) / 1e6
    return Spend(usd=usd, tokens=input_tokens + output_tokens)


def worst_cost(model: Model, request: Request) -> Spend:
    return cost_at(price(model, highest=True), request.most_input_tokens, request.most_output_tokens)


def actual_cost(model: Model, reply: Json, litellm_usd: Any) -> Spend | None:
    """None if the reply does not say what it used."""
    usage = reply.get("usage") or {}
    prompt, completion, total = (usage.get(f"{name}_tokens") or 0 for name in ("prompt", "completion", "total"))
    if not all(isinstance(count, int) and count >= 0 for count in (prompt, completion, total)) or not prompt:
        return None
    prompt, completion, total = (min(count, MOST_TOKENS) for count in (prompt, completion, total))
    # Some providers count reasoning in the total alone.
    cost = cost_at(price(model, highest=False), prompt, max(completion, total - prompt))
    if model.price is None and total <= prompt + completion and isinstance(litellm_usd, float) and litellm_usd > 0:
        return cost.but(usd=litellm_usd)  # it knows the rates for cached and long prompts
    return cost
