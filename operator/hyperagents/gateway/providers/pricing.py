"""What a call may cost at worst, and what it did cost."""

import functools
import gc
import os
import re
import warnings
from types import ModuleType

from hyperagents.api.base import Json
from hyperagents.api.spec import OFFLINE, Model, Price
from hyperagents.api.spend import Spend
from hyperagents.gateway.wire.request import Request

FREE = Price(input_per_million=0, output_per_million=0)
MOST_TOKENS = 10**18  # a false count must still fit a float
INPUT, OUTPUT, REASONING = "input_cost_per_token", "output_cost_per_token", "output_cost_per_reasoning_token"
CACHE_READ, CACHE_WRITE = "cache_read_input_token_cost", "cache_creation_input_token_cost"
# Cache prices relative to the input price, for a Claude model that litellm does not list.
CLAUDES_CACHE = {INPUT: 1, CACHE_READ: 0.1, CACHE_WRITE: 1.25}


@functools.cache
def load_litellm() -> ModuleType:
    """Imports litellm. That takes seconds and hundreds of megabytes, so only runs with a real model do it."""
    # Otherwise importing it fetches prices, which could then change in mid-run, and reads a .env file.
    os.environ |= {
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
        "LITELLM_MODE": "PRODUCTION",
        "LITELLM_LOG": "CRITICAL",  # it would print a traceback for each failure that we handle
    }
    warnings.filterwarnings("ignore", module="litellm|pydantic")  # the warnings are about litellm's own types
    gc.disable()  # the import makes a million objects, and no garbage
    try:
        import litellm
    finally:
        gc.freeze()
        gc.enable()

    litellm.disable_hf_tokenizer_download = True
    litellm.suppress_debug_info = True
    litellm.disable_token_counter = True  # or it would make up the usage of a stream that has none
    litellm.use_chat_completions_url_for_anthropic_messages = True  # `routing` decides when to use Responses
    module: ModuleType = litellm
    return module


@functools.cache
def listing(name: str) -> Json:
    """litellm's entry for a model, or nothing."""
    if name.startswith("ollama"):  # litellm would ask a server on localhost
        return {}
    litellm, name = load_litellm(), name.replace("/responses/", "/")
    try:
        return dict(litellm.model_cost.get(name) or litellm.get_model_info(name))
    except Exception:  # litellm raises a bare Exception for a model that it does not know
        return {}


def price(model: Model) -> Price | None:
    """The usual rates. None if they are unknown."""
    if model.price or model.name == OFFLINE:
        return model.price or FREE
    usual = [1e6 * (listing(model.name).get(rate) or 0) for rate in (INPUT, OUTPUT)]
    # litellm gives 0 for many models that it cannot price.
    return Price(input_per_million=usual[0], output_per_million=usual[1]) if any(usual) else None


def cost_at(rates: Price | None, input_tokens: int, output_tokens: int) -> Spend:
    rates = rates or FREE
    usd = (input_tokens * rates.input_per_million + output_tokens * rates.output_per_million) / 1e6
    return Spend(usd=usd, tokens=input_tokens + output_tokens)


def worst_cost(model: Model, request: Request) -> Spend:
    """The most that the request can cost, at the highest rates that could apply to it."""
    marks = request.has_cache_marks or "cache_control_injection_points" in model.parameters
    may_write = marks or not model.is_claude  # other models cache without being asked
    if model.price or model.name == OFFLINE:
        own = price(model) or FREE
        rates = own.but(input_per_million=max(own.input_per_million, *_own_cache_rates(model)[: 1 + may_write]))
    else:
        rates = Price(
            input_per_million=_highest_rate(model, request, INPUT, *[CACHE_WRITE] * may_write),
            output_per_million=_highest_rate(model, request, OUTPUT, REASONING),
        )
    return cost_at(rates, _most_billed_input(model, request), request.most_output_tokens)


def _most_billed_input(model: Model, request: Request) -> int:
    """A provider refuses a prompt that exceeds the model's window, and bills nothing for it.

    At another address a name may stand for any model, so litellm's window for that name does not hold there.
    """
    has_wider_window = "context-1m" in f"{request.arguments.get('extra_headers')}{model.parameters}"
    if model.name == OFFLINE or model.api_base or request.protocol == "Embeddings" or has_wider_window:
        return request.most_input_tokens
    return min(request.most_input_tokens, listing(model.name).get("max_input_tokens") or request.most_input_tokens)


def _highest_rate(model: Model, request: Request, *rates: str) -> float:
    def may_apply(variant: str) -> bool:
        long_prompt = re.search(r"_above_(\d+)k_tokens", variant)
        if long_prompt and request.most_input_tokens <= 1000 * int(long_prompt[1]):
            return False
        # Only the user's own parameters can choose a service tier or a longer cache lifetime.
        is_chosen = bool(re.sub(r"_above_\d+k_tokens", "", variant))
        return not is_chosen or bool(re.search("tier|speed|ttl|retention", str(model.parameters)))

    listed = [(name, rate) for name, rate in listing(model.name).items() if isinstance(rate, int | float)]
    found = [rate for name, rate in listed for each in rates if name.startswith(each) and may_apply(name[len(each) :])]
    return 1e6 * max(found, default=0)


def _own_cache_rates(model: Model) -> tuple[float, float]:
    """The rates for reading and writing the cache, when the user has set the model's price."""
    own = price(model) or FREE
    listed = listing(model.name) if model.name != OFFLINE else {}
    usual = listed if listed.get(INPUT) else CLAUDES_CACHE if model.is_claude else {INPUT: 1}

    def rate(given: float | None, name: str) -> float:
        return own.input_per_million * (usual.get(name) or usual[INPUT]) / usual[INPUT] if given is None else given

    return rate(own.cache_read_per_million, CACHE_READ), rate(own.cache_write_per_million, CACHE_WRITE)


def actual_cost(model: Model, completion: Json) -> Spend | None:
    """What the call cost, or None if the reply does not report its usage."""
    usage = completion.get("usage") or {}
    details = usage.get("prompt_tokens_details") or {}
    counts = [usage.get(f"{name}_tokens") or 0 for name in ("prompt", "completion", "total")]
    counts += [details.get("cached_tokens") or 0, details.get("cache_creation_tokens") or 0]
    counts[-1] = counts[-1] or details.get("cache_write_tokens") or 0
    if not all(isinstance(count, int) and count >= 0 for count in counts) or not counts[0]:
        return None
    prompt, output, total, read, written = (min(count, MOST_TOKENS) for count in counts)
    output = max(output, total - prompt)  # some providers count reasoning in the total alone
    if not output and any(choice["message"].get("content") for choice in completion.get("choices") or ()):
        return None
    read, written = min(read, prompt), min(written, prompt - min(read, prompt))
    plain = cost_at(price(model), prompt, output)
    if model.price:
        read_rate, write_rate = _own_cache_rates(model)
        uncached = cost_at(model.price, prompt - read - written, output).usd
        return plain.but(usd=uncached + (read * read_rate + written * write_rate) / 1e6)
    if model.name.startswith("openrouter/") and isinstance(billed := usage.get("cost"), float) and billed > 0:
        return plain.but(usd=billed)
    return plain.but(usd=_listed_cost(model, prompt, output, read, written) or plain.usd) if plain.usd else plain


def _listed_cost(model: Model, prompt: int, output: int, read: int, written: int) -> float:
    """litellm knows the rates for cached and long prompts."""
    litellm = load_litellm()
    details = {"cached_tokens": read, "cache_creation_tokens": written}
    usage = litellm.Usage(prompt, output, prompt + output, prompt_tokens_details=details)
    name, tier = model.name.replace("/responses/", "/"), model.parameters.get("service_tier")
    try:
        return float(sum(litellm.cost_per_token(name, usage_object=usage, service_tier=tier)))
    except Exception:  # litellm raises a bare Exception for a model that it does not know
        return 0
