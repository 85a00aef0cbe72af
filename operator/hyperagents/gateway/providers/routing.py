"""Builds litellm's arguments for one request: chooses the protocol, and removes what the model would refuse.

Agents are often written for one model and run on another, so an unsupported setting is dropped or brought in range.
"""

import re

from hyperagents.api.base import Json
from hyperagents.api.spec import Model
from hyperagents.gateway.providers import models, pricing
from hyperagents.gateway.wire.messages import LEAST_THINKING
from hyperagents.gateway.wire.request import Request, without

REPLY_SECONDS = 600
SAMPLING = ("temperature", "top_p", "top_k")
THINKING_BUDGETS = {"minimal": 1024, "low": 1024, "medium": 2048, "high": 4096}


def arguments_for(model: Model, request: Request) -> Json:
    arguments: Json = {"timeout": REPLY_SECONDS, "drop_params": True} | request.arguments | model.parameters
    if "extra_headers" in model.parameters:
        arguments["extra_headers"] = request.arguments.get("extra_headers", {}) | model.parameters["extra_headers"]
    arguments |= {"model": model.name, "max_retries": 0}
    if request.protocol == "Embeddings":
        return arguments
    if model.is_claude:
        arguments = _for_claude(arguments, model, request)
    if _is_openais(model):  # some accounts store Chat requests too, and other makers' servers may refuse the field
        arguments = {"store": False} | arguments
    return _for_own_server(arguments, model, request) if models.is_own_server(model) else arguments


def _is_openais(model: Model) -> bool:
    listed = pricing.listing(model.name)  # `models.introduce` lists a server's own models too, with no price
    return listed.get("litellm_provider") == "openai" and bool(listed.get(pricing.INPUT))


def _for_own_server(arguments: Json, model: Model, request: Request) -> Json:
    provider, name = models.provider_of(model.name), model.name.partition("/")[2] or model.name
    spoken = model.protocols or ["Responses" if name.startswith("responses/") else "Chat"]
    name = name.removeprefix("responses/")
    if request.protocol != "Chat" and request.protocol in spoken:
        endpoints = {"supported_endpoints": [f"/v1/{request.protocol.lower()}"]}
        return arguments | {"model": f"{provider}/{name}", "model_info": endpoints}
    # OpenAI's newer models refuse tools with reasoning in Chat, and litellm knows that only at OpenAI's own address.
    needs_responses = (
        "tools" in arguments and provider == "openai" and pricing.listing(model.name).get("supports_reasoning")
    )
    if "Responses" in spoken and ("Chat" not in spoken or needs_responses):
        return arguments | {"model": f"{provider}/responses/{name}"}
    if request.protocol == "Responses":
        return arguments | {"use_chat_completions_api": True}
    # For a request that asks for thinking, litellm would turn to OpenAI's Responses by itself.
    return without(arguments, ["thinking"]) if request.protocol == "Messages" and provider == "openai" else arguments


def _for_claude(arguments: Json, model: Model, request: Request) -> Json:
    effort = str(arguments.get("reasoning_effort") or arguments.get("reasoning", {}).get("effort") or "none")
    if effort != "none" and (3, 7) <= _generation(model) < (4, 6) and not models.is_own_server(model):
        # These models take a thinking budget in place of an effort, and litellm's budget can leave no room to answer.
        budget = max(LEAST_THINKING, min(THINKING_BUDGETS.get(effort, 8192), request.output_limit // 2))
        thinking = {"thinking": {"type": "enabled", "budget_tokens": budget}} if budget < request.output_limit else {}
        arguments = without(arguments, ("reasoning_effort", "reasoning")) | thinking
    thinks = effort != "none" or arguments.get("thinking", {}).get("type") in ("enabled", "adaptive")
    arguments = without(arguments, SAMPLING if thinks or _generation(model) > (4, 6) else ())
    if "temperature" in arguments:
        arguments["temperature"] = min(1, arguments["temperature"])
        if "top_p" in arguments:  # Claude takes only one of the two, and the user's own setting wins
            del arguments["temperature" if model.parameters.keys() & SAMPLING == {"top_p"} else "top_p"]
    for name in arguments.keys() & {"stop", "stop_sequences"}:
        stops = [arguments[name]] if isinstance(arguments[name], str) else arguments[name]
        arguments[name] = [stop for stop in stops if str(stop).strip()] or None
    return without(arguments, ())


def _generation(model: Model) -> tuple[int, int]:
    found = re.search(r"claude-(?:[a-z]+-)?(\d)(?:[-.](\d)\b)?", model.name)
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)
