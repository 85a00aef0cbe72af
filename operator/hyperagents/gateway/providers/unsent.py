"""Which settings did not reach the model.

litellm and `routing` drop them in many places, by model and by route. So this looks at the body that was sent.
"""

from collections.abc import Iterator
from typing import Any

from hyperagents.api.base import Json
from hyperagents.api.spec import LONG_OUTPUT_TOKENS, OFFLINE, Model
from hyperagents.gateway.providers import models, routing
from hyperagents.gateway.providers.pricing import listing, load_litellm
from hyperagents.gateway.wire import WIRES
from hyperagents.gateway.wire.request import pick

REASONING = ("reasoning", "reasoning_effort", "thinking", "think", "thinking_config", "effort", "enable_thinking")
# The settings that change a reply, each with the other names that providers have for it.
SETTINGS = {
    "temperature": (),
    "top_p": ("p",),
    "top_k": ("k",),
    "seed": ("random_seed",),
    "stop": ("stop_sequences",),
    "stop_sequences": ("stop",),
    "frequency_penalty": ("repeat_penalty", "repetition_penalty"),
    "presence_penalty": (),
    "logit_bias": (),
    "logprobs": ("response_logprobs", "top_logprobs", "include"),
    "top_logprobs": ("logprobs",),
    "verbosity": (),
    "reasoning_effort": REASONING,
    "reasoning": REASONING,
    "thinking": REASONING,
    "response_format": ("format", "output_format", "response_mime_type", "tools", "tool_config"),
}
# These are not expected in the body: they configure litellm's call, or matter only if the request has tools.
NOT_FOR_THE_MODEL = ("aws_", "vertex_", "azure_", "extra_", "api_", "timeout", "drop_params", "organization", "project")
FOR_TOOLS = ("tool_choice", "parallel_tool_calls")
CONTENT = ("messages", "input", "contents", "system", "tools", "schema")


def unsent_parameters(model: Model, body: Json) -> list[str]:
    """The user's parameters that are missing from the body that was sent."""
    own = (*load_litellm().all_litellm_params, *FOR_TOOLS)
    return _missing(
        {k: v for k, v in model.parameters.items() if k not in own and not k.startswith(NOT_FOR_THE_MODEL)}, body
    )


def unsent_settings(model: Model, arguments: Json, body: Json) -> list[str]:
    """The agent's settings that are missing from the body that was sent."""
    return _missing({name: arguments[name] for name in arguments.keys() & SETTINGS - model.parameters.keys()}, body)


def will_drop_temperature(model: Model) -> bool:
    """Predicts whether `temperature` will be dropped. An unknown model is assumed to accept it."""
    if "temperature" not in model.parameters or model.name == OFFLINE or not models.provider_of(model.name):
        return False
    chat, litellm = WIRES["Chat"], load_litellm()
    request = chat.parse(chat.probe(tools=False, most_tokens=LONG_OUTPUT_TOKENS), model, {})
    try:
        settings = pick(routing.arguments_for(model, request), ("temperature", "reasoning_effort", "thinking"))
        if listing(model.name):
            name, provider, *_ = litellm.get_llm_provider(model.name.replace("/responses/", "/"))
            settings = litellm.get_optional_params(name, custom_llm_provider=provider, drop_params=True, **settings)
    except Exception:  # a malformed parameter can raise anything; the first call will report it
        return False
    return bool(_missing(pick(model.parameters, ["temperature"]), settings))


def _missing(settings: Json, body: Json) -> list[str]:
    sent = set(_names_in(body)) if settings else set()
    return sorted(
        name
        for name, value in settings.items()
        if not _turns_off(value) and sent.isdisjoint(map(_plain, (name, *SETTINGS.get(name, ()))))
    )


def _turns_off(value: Any) -> bool:
    return value is False or value in (None, "none", [], {}, {"type": "disabled"}, {"effort": "none"})


def _names_in(holder: Json) -> Iterator[str]:
    for name, value in holder.items():
        if value is not None:
            yield _plain(name)
        if isinstance(value, dict) and name not in CONTENT:
            yield from _names_in(value)


def _plain(name: object) -> str:
    """The same for `top_p` and `topP`."""
    return str(name).replace("_", "").lower()
