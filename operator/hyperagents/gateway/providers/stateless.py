"""Keeps OpenAI's Responses API from storing a request, which it does unless it is told not to.

litellm turns to that API by itself, by rules that change with each model. Every such call goes through
`litellm.aresponses`, so that function is replaced.
"""

import functools
from typing import Any

from hyperagents.api.base import Json
from hyperagents.gateway.providers import pricing
from hyperagents.gateway.wire.responses import ENCRYPTED_REASONING


@functools.cache
def install() -> None:
    litellm: Any = pricing.load_litellm()
    respond = litellm.aresponses

    @functools.wraps(respond)
    async def unstored(**arguments: Any) -> Any:
        return await respond(**_unstored(arguments))

    litellm.aresponses = unstored


def _unstored(arguments: Json) -> Json:
    if arguments.get("store"):  # only the user's own parameters can ask for it
        return arguments
    changes: Json = {"store": False}
    if pricing.listing(arguments["model"]).get("supports_reasoning"):
        # Nothing is stored, so the client needs the encrypted reasoning to send back with its next request.
        changes["include"] = sorted({*(arguments.get("include") or ()), ENCRYPTED_REASONING})
    is_translated = "litellm_logging_obj" in arguments  # litellm is already inside a call
    if is_translated and isinstance(arguments["input"], list):
        changes["input"] = [item for item in arguments["input"] if not _refers_to_stored_reasoning(item)]
    return arguments | changes


def _refers_to_stored_reasoning(item: Json) -> bool:
    """Whether the item only names stored reasoning. The provider stored none, and would refuse the request."""
    return item.get("type") == "reasoning" and not (item.get("encrypted_content") or item.get("content"))
