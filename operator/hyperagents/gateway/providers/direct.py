"""Sends a plain Chat request to the user's own server without litellm's client, which uses most of a call's CPU.

litellm still decides which settings the model accepts, and parses the reply, so the agent sees no difference.
"""

import functools
import json
import os
import urllib.request
from collections.abc import Mapping
from urllib.parse import urlsplit

import aiohttp

from hyperagents.api.base import Json
from hyperagents.api.spec import Model
from hyperagents.gateway.providers import models, pricing
from hyperagents.gateway.providers.send_tracker import mark_sent
from hyperagents.gateway.wire.chat import SETTINGS
from hyperagents.gateway.wire.request import Request, without
from hyperagents.records.call_faults import Failure, retry_delay

ASK_SECONDS = 10
PLAIN_FIELDS = {"role", "content", "tool_calls", "tool_call_id"}
FOR_LITELLM = ("model", "messages", "timeout", "drop_params", "max_retries", "api_key", "api_base")
PLAIN_ARGUMENTS = {*FOR_LITELLM, *SETTINGS, "tools", "n", "max_tokens", "extra_body"}


class Unbilled(Failure):
    """A failure that is not billed: an error status, or a request that never reached the server."""


class DirectClient:
    def __init__(self) -> None:
        # A server closes an idle connection after about 5 s. A request sent at that moment fails and may look billed,
        # so we close idle connections first.
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=2)
        timeout = aiohttp.ClientTimeout(total=None)
        self._session = aiohttp.ClientSession(connector=connector, timeout=timeout, cookie_jar=aiohttp.DummyCookieJar())

    async def close(self) -> None:
        await self._session.close()

    async def complete(self, arguments: Json) -> object:
        """A replacement for `litellm.acompletion`, with the same arguments and result. Raises Failure."""
        settings = _settings(arguments["model"], json.dumps(without(arguments, FOR_LITELLM)))
        messages = [without(message, ()) for message in arguments["messages"]]
        url, key = f"{arguments['api_base'].rstrip('/')}/chat/completions", arguments.get("api_key")
        headers = {"Authorization": f"Bearer {key or os.environ['OPENAI_API_KEY']}"}
        mark_sent(settings)
        try:
            async with self._session.post(url, json=settings | {"messages": messages}, headers=headers) as response:
                text = (await response.read()).decode(errors="replace")
        except aiohttp.ClientConnectorError as error:
            raise Unbilled(f"Connection error: {error}") from None
        except aiohttp.ClientError as error:
            raise Failure(f"Connection error: {error!r}") from None
        if not response.ok:
            raise _refusal(response.status, response.headers, text)
        return _read(text)

    async def ask(self, url: str, body: Json, key: str | None) -> Json | None:
        """Asks a server about itself. Returns {} if it has no such route, and None if it may answer later."""
        headers, timeout = {"Authorization": f"Bearer {key}"} if key else {}, aiohttp.ClientTimeout(total=ASK_SECONDS)
        try:
            async with self._session.post(url, json=body, headers=headers, timeout=timeout) as response:
                if response.status >= 500:
                    return None
                answer = await response.json(content_type=None) if response.ok else {}
        except (ValueError, TimeoutError):
            return {}
        except aiohttp.ClientError:
            return None
        return answer if isinstance(answer, dict) else {}


def takes(model: Model, request: Request, arguments: Json) -> bool:
    """Whether the request can skip litellm: it would change no message, and add no certificate, proxy or header."""
    return (
        request.protocol == "Chat"
        and not request.is_sent_as_stream
        and arguments["model"] == model.name
        and _is_plain_server(model.name, model.api_base)
        and arguments.keys() <= PLAIN_ARGUMENTS
        and all(each.keys() <= PLAIN_FIELDS and not isinstance(each["content"], list) for each in arguments["messages"])
    )


@functools.cache
def _is_plain_server(name: str, address: str | None) -> bool:
    url = urlsplit(address or "")
    is_proxied = urllib.request.getproxies().keys() & {"http", "all"} and not urllib.request.proxy_bypass(url.netloc)
    # litellm has special rules for the models that it lists
    has_no_rules = "responses/" not in name and not pricing.listing(name)
    is_plain_url = url.scheme == "http" and not (url.username or url.query or is_proxied)
    return is_plain_url and has_no_rules and models.provider_of(name) == "openai"


@functools.lru_cache(256)
def _settings(name: str, given: str) -> Json:
    litellm = pricing.load_litellm()
    model, provider, *_ = litellm.get_llm_provider(name)
    taken: Json = litellm.get_optional_params(
        model=model, custom_llm_provider=provider, drop_params=True, **json.loads(given)
    )
    return (
        {"model": model} | without(taken, ("extra_body", "stream", "max_retries")) | dict(taken.get("extra_body", {}))
    )


def _refusal(status: int, headers: Mapping[str, str], text: str) -> Failure:
    from litellm.litellm_core_utils.exception_mapping_utils import ExceptionCheckers

    if ExceptionCheckers.is_error_str_context_window_exceeded(text):
        text = f"context_length_exceeded: {text}"
    return Unbilled(text or f"status {status}", status, retry_delay(headers.get("retry-after", ""), status, text))


def _read(text: str) -> object:
    litellm = pricing.load_litellm()
    try:
        return litellm.convert_to_model_response_object(json.loads(text), litellm.ModelResponse())
    except Exception:  # litellm raises a bare Exception, also for an error inside the reply
        raise Failure(f"the reply is no completion: {text}") from None
