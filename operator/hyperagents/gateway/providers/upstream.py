"""Sends one request to a model, and reports the outcome. It never retries."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from hyperagents.api.base import Json
from hyperagents.api.spec import OFFLINE, Model
from hyperagents.api.spend import Spend
from hyperagents.gateway.providers import direct, models, offline, pricing, routing, stateless
from hyperagents.gateway.providers.finish_reasons import failing_reasons
from hyperagents.gateway.providers.reasoning import ReasoningRestorer, restoring
from hyperagents.gateway.providers.send_tracker import SendTracker, watching
from hyperagents.gateway.wire import WIRES
from hyperagents.gateway.wire.base import Part
from hyperagents.gateway.wire.request import Rejected, Request, without
from hyperagents.records.call_faults import Failure, retry_delay
from hyperagents.runtime.clock import time_limit

MOST_STREAM_BYTES = 64 * 2**20
NEVER_SENT = ("ConnectError", "ConnectTimeout", "ClientConnectorError", "ModuleNotFoundError")
# What litellm's own code raises on a request that it cannot translate.
MALFORMED = (AttributeError, TypeError, LookupError, ValueError, AssertionError, RecursionError)
Outlet = Callable[[bytes], None]
"""Takes the pieces of a stream that the agent may see at once."""


@dataclass(frozen=True)
class Sent:
    """Either `completion` or `failure` is set."""

    cost: Spend | None
    """None if it may have been billed, and the provider did not say how much."""
    completion: Json | None = None
    body: bytes = b""
    """The whole reply as the agent gets it, including the pieces already passed to the outlet."""
    thoughts: Json = field(default_factory=dict)
    failure: Failure | None = None
    request_body: Json | None = None
    """The request's body, as the provider received it."""


async def send(
    model: Model, request: Request, access: Mapping[str, str], outlet: Outlet | None, client: direct.DirectClient
) -> Sent:
    wire = WIRES[request.protocol]
    if model.name == OFFLINE:
        reply = _offline_reply(request)
        if request.protocol == "Chat" and not request.stream:
            return Sent(pricing.actual_cost(model, reply), reply, json.dumps(reply).encode())
        arguments = await _to_be_translated(reply, request)
    else:
        stateless.install()
        arguments = routing.arguments_for(model, request) | dict(access)
    if request.is_sent_whole:
        arguments = without(arguments, ("stream", "stream_options"))
    tracker, secrets = SendTracker(), models.secrets_of(model, access) if model.name != OFFLINE else []
    goes_straight = request.protocol == "Chat" and models.is_own_server(model)
    restorer = None if goes_straight else ReasoningRestorer(request.thoughts, request.drops_thinking)
    try:
        # litellm's timeout applies to each read, so a reply that trickles in would never time out.
        async with time_limit(float(arguments["timeout"])):
            with failing_reasons() as reasons, restoring(restorer), watching(tracker):
                if model.api_base and direct.takes(model, request, arguments):
                    response: Any = await client.complete(arguments)
                else:
                    response = await getattr(pricing.load_litellm(), wire.litellm_function)(**arguments)
                if request.is_sent_as_stream:
                    reply, body = await _follow(response, request, outlet)
                else:
                    body = json.dumps(reply := wire.for_agent(_as_json(response))).encode()
        completion = _storable(wire.completion(reply))
        made_calls = any(choice["message"].get("tool_calls") for choice in completion.get("choices", ()))
        thoughts = _storable(restorer.thoughts()) if restorer and made_calls else {}
        if request.is_sent_whole:
            body = b"".join(wire.encode(event, request) for event in wire.events(reply)) + wire.last_line
    except TimeoutError:
        return Sent(None, failure=Failure(f"no whole reply came in {arguments['timeout']} s", silent=True))
    except Exception as error:
        return _failed(error, secrets, was_sent=tracker.was_sent)
    cost = pricing.actual_cost(model, completion)
    if flaw := _flaw(completion, request, reasons):
        return Sent(cost, failure=Failure(_masked(flaw, secrets)))
    return Sent(cost, completion, body, thoughts, request_body=tracker.body if model.name != OFFLINE else None)


async def warm_up() -> None:
    """Makes a mock call, so that litellm's slow first-call imports do not count against a real call's timeout."""
    messages = [{"role": "user", "content": "OK"}]
    await pricing.load_litellm().acompletion(model="openai/gpt-4o", messages=messages, mock_response="OK")


def _offline_reply(request: Request) -> Json:
    try:
        return offline.complete(request)
    except Exception as error:
        raise Rejected(f"the offline model cannot read this request: {error!r}") from None


async def _to_be_translated(reply: Json, request: Request) -> Json:
    """Arguments that make litellm call no model, and return this reply translated to the request's protocol."""
    litellm = await asyncio.to_thread(pricing.load_litellm)
    given = {"model": "hosted_vllm/offline", "mock_response": litellm.ModelResponse(**reply), "drop_params": True}
    bridge = {"use_chat_completions_api": True} if request.protocol == "Responses" else {}
    return request.arguments | given | bridge | {"timeout": routing.REPLY_SECONDS}


async def _follow(stream: AsyncIterator[Any], request: Request, outlet: Outlet | None) -> tuple[Json, bytes]:
    wire = WIRES[request.protocol]
    reader, body, passed, parts = wire.reader(), bytearray(), 0, set[Part]()
    async with contextlib.aclosing(_events(stream)) as events:
        async for event in events:
            parts.add(reader.take(event))
            body += wire.encode(event, request)
            if len(body) > MOST_STREAM_BYTES:
                raise Failure(f"the stream exceeded {MOST_STREAM_BYTES >> 20} MiB")
            if outlet and Part.CONTENT in parts and Part.ENDING not in parts:
                outlet(bytes(body[passed:]))
                passed = len(body)
    if (reply := reader.reply()) is None:
        raise Failure("the stream ended before the reply did")
    return reply, bytes(body) + wire.last_line


async def _events(stream: Any) -> Any:
    """litellm gives objects for OpenAI's protocols, and server-sent events as bytes for Anthropic's."""
    rest = b""
    try:
        async for piece in stream:
            if not isinstance(piece, bytes):
                yield _as_json(piece)
                continue
            *lines, rest = (rest + piece).split(b"\n")
            for line in lines:
                if line.startswith(b"data:"):
                    yield json.loads(line.removeprefix(b"data:"))
    finally:
        with contextlib.suppress(Exception):  # so that the provider stops writing; not every kind can be closed
            await stream.aclose()


def _as_json(value: Any) -> Json:
    if not isinstance(value, dict):
        value = value.model_dump(warnings=False, exclude_none=True, by_alias=True)
    return dict(json.loads(json.dumps(value, default=str)))


def _storable(value: object) -> Json:
    """A copy without lone surrogates, which cannot be stored."""
    return dict(json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace")))


def _flaw(completion: Json, request: Request, reasons: list[str]) -> str | None:
    """The error inside a reply that came with status 200."""
    if not completion.get("data" if request.protocol == "Embeddings" else "choices"):
        return "the reply is empty"
    errors = [(choice.get("provider_specific_fields") or {}).get("error") for choice in completion.get("choices", ())]
    return next((f"the reply broke off: {error}" for error in (*errors, *reasons) if error), None)


def _failed(error: Exception, secrets: list[str], *, was_sent: bool) -> Sent:
    if isinstance(error, Failure):  # unless it is Unbilled, it came inside a stream or a 200, and may be billed
        error.args = (_masked(str(error), secrets),)
        return Sent(Spend() if isinstance(error, direct.Unbilled) else None, failure=error.with_traceback(None))
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    kinds = {type(cause).__name__ for cause in causes}
    status: Any = getattr(error, "status_code", None)
    if "ModuleNotFoundError" in kinds:  # a package that this provider's login needs
        status = 401
    elif not was_sent and status in (None, 500) and _is_malformed(causes[-1]):
        status = 400
    elif not isinstance(status, int) or (status == 422 and "HTTPStatusError" not in kinds):
        status = None  # litellm gives 422 to an error inside a 200

    text = str(error).split("\nTraceback")[0]
    for body in (getattr(cause, "body", None) for cause in causes):
        lost = str(body.get("code") or "") if isinstance(body, dict) else str(body) if isinstance(body, list) else ""
        text += f" ({lost})" if lost not in text else ""
    header = str((getattr(error, "litellm_response_headers", None) or {}).get("retry-after", ""))
    never_sent = not was_sent or not kinds.isdisjoint(NEVER_SENT)
    failure = Failure(
        _masked(text, secrets), status, retry_delay(header, status, text), silent="Timeout" in kinds and not never_sent
    )
    # A provider bills neither an error status nor a request that never reached it. Anything else may be billed.
    is_refused = "HTTPStatusError" in kinds or (status is not None and 400 <= status < 500 and status != 408)
    is_free = never_sent or (is_refused and "MidStreamFallbackError" not in kinds)
    return Sent(Spend() if is_free else None, failure=failure)


def _is_malformed(cause: BaseException) -> bool:
    """Whether litellm could not translate the request. A failed login also happens before sending, but is not this."""
    return isinstance(cause, MALFORMED) or type(cause) is Exception


def _masked(text: str, secrets: list[str]) -> str:
    """Providers quote keys in their errors, and this text goes to agents and into status."""
    for secret in secrets:
        text = text.replace(secret, "[secret]") if len(secret) > 5 else text
    return text
