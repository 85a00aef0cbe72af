"""How long a reply may be, for a model whose spec does not say. Reasoning counts towards the limit."""

import re

from hyperagents.api.spec import LONG_OUTPUT_TOKENS, OFFLINE, USUAL_OUTPUT_TOKENS, Model
from hyperagents.gateway.providers import pricing
from hyperagents.records.call import Call

# OpenAI advises leaving room for 25,000 tokens of reasoning.
REASONING_OUTPUT_TOKENS = 32_768
REASONING_SETTINGS = ("reasoning_effort", "reasoning", "thinking", "think")


def default_limit(model: Model, *, writes_much: bool, has_reasoned: bool = False) -> int:
    if model.name == OFFLINE:
        return USUAL_OUTPUT_TOKENS
    plain = LONG_OUTPUT_TOKENS if writes_much else USUAL_OUTPUT_TOKENS
    wanted = REASONING_OUTPUT_TOKENS if has_reasoned or _is_known_to_reason(model) else plain
    return min(wanted, int(pricing.listing(model.name).get("max_output_tokens") or wanted))


def _is_known_to_reason(model: Model) -> bool:
    if any(model.parameters.get(name) not in (None, False, "none") for name in REASONING_SETTINGS):
        return True
    # Older Claude models think only when they are asked to.
    return bool(
        pricing.listing(model.name).get("supports_adaptive_thinking" if model.is_claude else "supports_reasoning")
    )


def shows_reasoning(call: Call) -> bool:
    details = ((call.reply or {}).get("usage") or {}).get("completion_tokens_details") or {}
    return bool(
        call.choice.get("message", {}).get("reasoning_content")
        or details.get("reasoning_tokens")
        or re.match(r"\s*<think", call.text)
        or (call.is_cut_off and call.is_blank)
    )
