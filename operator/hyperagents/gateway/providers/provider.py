"""Calls the model of one role: reserves, sends and records each try, and retries as `records.call_faults` decides."""

import asyncio
import secrets
import time
from dataclasses import dataclass, replace

from hyperagents.api.base import Json
from hyperagents.api.progress import Blocked, Problem, Reason, shorten
from hyperagents.api.spec import EMBEDDING, OFFLINE, Model
from hyperagents.api.spend import Spend
from hyperagents.gateway.caller import Caller
from hyperagents.gateway.ledger import Ledger
from hyperagents.gateway.metrics import RoleMetrics
from hyperagents.gateway.notices import NOTICEABLE_SECONDS, NoticeBoard
from hyperagents.gateway.providers import models, pricing, unsent, upstream, vision
from hyperagents.gateway.providers.direct import DirectClient
from hyperagents.gateway.providers.fitting import Attempt, Fitter
from hyperagents.gateway.providers.ollama import OllamaModels
from hyperagents.gateway.wire import WIRES
from hyperagents.gateway.wire.request import Rejected, Request
from hyperagents.records.call import Call
from hyperagents.records.call_faults import (
    AgentsFault,
    Failure,
    Inquiry,
    Kind,
    Retry,
    is_false_usage,
    is_greedy,
    may_be_the_limit,
    may_be_the_stream,
)
from hyperagents.records.fault import Cause, Fault
from hyperagents.records.ledger import Reservation
from hyperagents.records.orders import Notices
from hyperagents.runtime.clock import wait_at_most
from hyperagents.sandbox.http import EVENT_STREAM, HttpReply

PROBE_ACCOUNT = "probes"
# A model that thinks may refuse a small limit. Then the probe asks for the model's own.
PROBE_LIMITS = (32, None)
STALE_THINKING = "bound to a different conversation"
METRIC_CAUSES = {Kind.BUSY: "throttled", Kind.DOWN: "outage", Kind.SILENT: "outage", Kind.DENIED: "refused"}


class BrokeOff(Exception):
    """A stream failed after the agent had seen part of it, so it cannot be retried without the agent noticing."""


@dataclass(frozen=True)
class _Probe:
    """The form of a probe. It uses the same protocol and options as the request that failed."""

    protocol: str
    stream: bool = False
    tools: bool = False
    limits: tuple[int | None, ...] = PROBE_LIMITS


class Provider:
    def __init__(
        self,
        role: str,
        model: Model,
        credentials: models.Credentials,
        ledger: Ledger,
        metrics: RoleMetrics,
        notices: NoticeBoard,
        client: DirectClient,
        ollama_models: OllamaModels,
    ) -> None:
        self._client, self._fitter = client, Fitter(role, model, notices, ollama_models)
        self.spec = model
        """The model as the user gave it. After `check`, `model` is the same with the default output limit filled in."""
        self.role, self.model, self._credentials, self._ledger = role, model, credentials, ledger
        self._metrics, self._notices, self._slots = metrics, notices, asyncio.Semaphore(model.max_concurrent)
        self._checked_under: object = None
        self._agents_errors: set[str] = set()
        self._has_streams = True
        self._blindness: list[str | None] = []
        """Once the model has been probed with an image: why it does not see, or None if it does."""
        self._probing = asyncio.Lock()
        self._probes: dict[_Probe, tuple[float, Failure | None]] = {}
        """For each form of probe, when the last one started and how it failed, if it did."""

    async def check(self) -> None:
        """Checks everything about the model that can be checked without calling it."""
        if self._checked_under != self._ledger.budget:
            if self.model.name != OFFLINE:
                await asyncio.to_thread(pricing.load_litellm)
                await upstream.warm_up()
            models.check_model(self.role, self.model, self._ledger.budget)
            if self.model.name != OFFLINE:
                models.require_login_package(self.role, self.model)
                models.introduce(self.model.name, "embedding" if self.role == EMBEDDING else "chat")
            self.model = self.spec.but(max_output_tokens=self._fitter.output_limit())
            self._checked_under = self._ledger.budget

    def access(self) -> dict[str, str]:
        return models.access_to(self.role, self.model, self._credentials)

    async def window(self) -> int | None:
        """The most tokens that a request may have, if that is known."""
        return await self._fitter.longest_window(self.access())

    def is_far_larger_than_the_seeds(self, worst: Spend, caller: Caller) -> bool:
        if caller.by_seed or caller.after_search or caller.by != "agent":
            return False
        # In case the seed made no call: the smallest request that sets no limit of its own.
        plain = pricing.worst_cost(self.model, self._probe_request(self._usual_probe, None))
        return is_greedy(worst, plain.at_least(self._ledger.balance.seeds_largest.get(self.role, Spend())))

    async def answer(self, request: Request, worst: Spend, caller: Caller) -> bytes:
        """Returns the reply.

        Raises Rejected if a failure is the agent's fault, and Blocked or BrokeOff if it is not.
        """
        inquiry = Inquiry(self.role, caller.has_paid, self._agents_errors)
        caller.was_queued = self._slots.locked()
        async with self._slots:
            began = time.monotonic()
            while True:
                if request.is_sent_as_stream and not self._has_streams:
                    note = "its stream was made from a whole reply, since the model's server gives no streams"
                    request = replace(request, is_sent_whole=True, notes=(*request.notes, note))
                sent = await self._send(request, caller)
                if not (failure := sent.failure):
                    return sent.body
                caller.had_outage |= failure.is_outage or bool(caller.outbox.status)
                if caller.outbox.status:
                    raise BrokeOff(f"the {self.role} model's reply broke off: {shorten(str(failure), 300)}")
                if STALE_THINKING in str(failure) and not request.drops_thinking:
                    note = "its earlier thinking was dropped, since the model refuses it once the history has changed"
                    request = replace(request, drops_thinking=True, notes=(*request.notes, note))
                    continue
                plain, failed_at = _Probe(request.protocol, request.is_sent_as_stream), time.monotonic()
                inquiry.is_costly, probe = caller.has_wasted_its_limit, None
                if inquiry.needs_probe(failure):
                    if await self._only_streams_fail(request, failure, caller.after_search):
                        continue
                    probe = await self._probe(plain, caller.after_search, failed_at)
                decision = inquiry.decide(failure, probe, time.monotonic() - began)
                if isinstance(decision, AgentsFault) and may_be_the_limit(failure, request.output_limit or None):
                    probe = await self._probe(replace(plain, limits=(None,)), caller.after_search)
                    decision = inquiry.after_full_probe(failure, probe, time.monotonic() - began)
                if (
                    isinstance(decision, Problem)
                    and failure.kind is Kind.BUSY
                    and self.is_far_larger_than_the_seeds(worst, caller)
                ):
                    decision = decision if await self._probe(plain, caller.after_search) else AgentsFault()
                if isinstance(decision, AgentsFault):
                    raise await self._rejection(failure, request, caller)
                caller.had_outage |= isinstance(decision, Retry) and decision.is_outage
                await self._wait(decision, probe or failure, began, caller.closed)
                # Send only probes until the outage is over, since they are cheap.
                while inquiry.is_costly and probe and (probe := await self._probe(plain, caller.after_search)):
                    caller.require_present()
                    decision = inquiry.without_agent(probe, time.monotonic() - began)
                    await self._wait(decision, probe, began, caller.closed)

    async def require_answers(self, *, tools: bool, after_search: bool, asked_at: float) -> None:
        """Raises Blocked unless a probe that began after `asked_at` succeeds. It waits out a short outage."""
        if self.model.name == OFFLINE:
            return
        inquiry, began = Inquiry(self.role, has_paid=False), time.monotonic()
        while failure := await self._probe(replace(self._usual_probe, tools=tools), after_search, asked_at):
            if tools and not failure.is_outage and not await self._probe(self._usual_probe, after_search):
                raise Blocked(Reason.MODEL_REFUSED, self._refuses_tools(failure))
            decision = inquiry.without_agent(failure, time.monotonic() - began)
            await self._wait(decision, failure, began, asyncio.Event())
            asked_at = time.monotonic()

    async def require_vision(self, *, after_search: bool) -> None:
        """Raises Blocked unless the model sees images."""
        if (listed := vision.listed_vision(self.model)) is False:
            raise Blocked(Reason.MODEL_REFUSED, vision.refusal(self.role, self.model))

        async def send(parts: list[Json]) -> upstream.Sent:
            request = WIRES["Chat"].parse({"messages": [{"role": "user", "content": parts}]}, self.model, {})
            for _ in range(2):  # some servers refuse an image with the status of an outage
                caller = Caller(PROBE_ACCOUNT, secrets.token_hex(4), "probe", after_search, holds_stream=True)
                if not (sent := await self._send(request, caller)).failure:
                    return sent
                await self.require_answers(tools=False, after_search=after_search, asked_at=time.monotonic())
            if sent.failure and sent.failure.kind in (Kind.BUSY, Kind.SILENT):
                raise Blocked(Reason.DISRUPTED, f"spec.models.{self.role} does not answer: {sent.failure}")
            return sent

        if not (listed or self._blindness):
            self._blindness.append(await vision.why_blind(send))
        if not listed and (why := self._blindness[0]):
            raise Blocked(Reason.MODEL_REFUSED, vision.refusal(self.role, self.model, shorten(why, 400)))

    @property
    def _usual_probe(self) -> _Probe:
        return _Probe("Embeddings" if self.role == EMBEDDING else "Chat")

    async def _only_streams_fail(self, request: Request, failure: Failure, after_search: bool) -> bool:
        """Whether the server cannot stream, or cannot stream with tools.

        The streamed probe is repeated at the end, to rule out an outage that ended between the first two probes.
        """
        if not (request.is_sent_as_stream and may_be_the_stream(failure)):
            return False
        streamed = _Probe(request.protocol, stream=True, tools="tools" in request.arguments)
        if (
            self._has_streams
            and may_be_the_stream(await self._probe(streamed, after_search))
            and not await self._probe(replace(streamed, stream=False), after_search)
            and may_be_the_stream(await self._probe(streamed, after_search))
        ):
            self._has_streams = False
        return not self._has_streams

    async def _wait(self, decision: Retry | Problem, failure: Failure, began: float, closed: asyncio.Event) -> None:
        if isinstance(decision, Problem):
            self._notices.waiting.pop(self.role, None)
            raise Blocked.by(decision)
        if decision.is_outage and time.monotonic() - began + decision.pause > NOTICEABLE_SECONDS:
            said = f"spec.models.{self.role} does not answer, and calls wait for it: {failure}"
            self._notices.waiting.setdefault(self.role, shorten(said))
        await wait_at_most(decision.pause, closed)

    async def _send(self, request: Request, caller: Caller) -> upstream.Sent:
        request = self._fitter.with_room(request)
        while True:
            sent = await self._try(attempt := await self._fitter.attempt(request, self.access()), caller)
            fitted = self._fitter.next_request(attempt, sent.failure, caller) if sent.failure else None
            if not fitted or caller.outbox.status:
                return sent
            request = fitted

    async def _try(self, attempt: Attempt, caller: Caller) -> upstream.Sent:
        def outlet(piece: bytes) -> None:
            caller.outbox.add(HttpReply(200, piece, EVENT_STREAM))

        request, worst = attempt.request, pricing.worst_cost(self.model, attempt.request)
        reservation = Reservation(
            call=caller.new_key(),
            role=self.role,
            worst=worst,
            is_probe=caller.by == "probe",
            by_seed=caller.by_seed,
            by_user=caller.by == "user" or None,
        )
        caller.require_present()
        await self._ledger.reserve(reservation, after_search=caller.after_search)
        call, began = Call(id=caller.id, role=self.role, by=caller.by), time.monotonic()
        try:
            caller.require_present()  # it may have waited long for room in the budget
            sent = await upstream.send(
                attempt.model, request, attempt.access, None if caller.holds_stream else outlet, self._client
            )
        except Exception:
            await self._ledger.settle(reservation, call.but(error="it was not sent"))
            raise
        self._metrics.seconds.observe(seconds := time.monotonic() - began)
        call = self._costed(call.but(seconds=round(seconds, 3)), sent.cost, worst)
        reply = sent.completion if self.role != EMBEDDING else None
        if reply and (flaw := await self._fitter.flaw(attempt, call.but(reply=reply))):
            sent = upstream.Sent(sent.cost, failure=flaw)
        if sent.failure:
            self._metrics.errors[METRIC_CAUSES.get(sent.failure.kind, "rejected")].inc()
            call = call.but(error=shorten(str(sent.failure), 300))
        else:
            self._notices.waiting.pop(self.role, None)
            if sent.request_body and reply:
                request = self._noting_unsent(request, sent.request_body)
            call = caller.describe(call.but(reply=reply, thoughts=sent.thoughts or None), request)
            if call.reply and (request.stream or request.protocol != "Chat"):
                call = call.with_body(sent.body)
        await self._ledger.settle(reservation, call)
        caller.tries.append(call)
        return sent

    def _noting_unsent(self, request: Request, body: Json) -> Request:
        """Reports dropped settings: the user's in one notice for the run, and the agent's in a note on the call."""
        if names := unsent.unsent_parameters(self.model, body):
            said = f"{self.model.name} does not take {' or '.join(names)}, so the {self.role} model runs without"
            topic = Notices.topic_of_dropped(self.role, names)
            self._notices.say(topic, f"{said}; in a new run, leave that out of its parameters")
        names = unsent.unsent_settings(self.model, request.arguments, body)
        notes = (f"the setting {name!r} was dropped, since the model does not take it here" for name in names)
        return replace(request, notes=(*request.notes, *notes))

    def _costed(self, call: Call, cost: Spend | None, worst: Spend) -> Call:
        if not cost or not is_false_usage(cost, worst):
            return call.but(spend=cost or worst)
        said = (
            f"the provider of spec.models.{self.role} is at fault: it claims {cost.tokens:,} tokens for a request that "
            f"can use {worst.tokens:,} at most, so that worst case is booked. Check its bill"
        )
        self._notices.say(f"usage/{self.role}", said)
        return call.but(spend=worst, fault=Fault.of(Cause.FALSE_USAGE, said))

    async def _probe(self, probe: _Probe, after_search: bool, asked_at: float | None = None) -> Failure | None:
        """Requests that fail together share one probe, as long as it began after they failed."""
        asked_at = time.monotonic() if asked_at is None else asked_at
        async with self._probing:
            began, failure = self._probes.get(probe, (-1.0, None))
            if began >= asked_at and (asked_at or not failure):
                return failure
            began = time.monotonic()
            # A small probe has no room for the thinking that the user's parameters ask for.
            thinks = self.model.is_claude and self.model.parameters.keys() & {"thinking", "reasoning_effort"}
            for most_tokens in probe.limits[-1:] if thinks else probe.limits:
                request = self._probe_request(probe, most_tokens)
                caller = Caller(PROBE_ACCOUNT, secrets.token_hex(4), "probe", after_search, holds_stream=True)
                failure = (await self._send(request, caller)).failure
                if not failure or failure.kind is not Kind.INVALID:
                    break
            self._probes[probe] = began, failure
            return failure

    def _probe_request(self, probe: _Probe, most_tokens: int | None) -> Request:
        wire = WIRES[probe.protocol]
        body = wire.probe(tools=probe.tools, most_tokens=most_tokens or self._fitter.output_limit())
        return wire.parse(body | ({"stream": True} if probe.stream else {}), self.model, {})

    async def _rejection(self, failure: Failure, request: Request, caller: Caller) -> Rejected:
        if failure.kind is Kind.FULL:
            return Rejected(str(failure), "context_length_exceeded", Cause.CONTEXT_FULL)
        if caller.tools_are_needed and "tools" in request.arguments:
            probe = _Probe(request.protocol, request.is_sent_as_stream, tools=True)
            with_tools = await self._probe(probe, caller.after_search)
            if with_tools and with_tools.signature == failure.signature:
                return Rejected(self._refuses_tools(with_tools), cause=Cause.NO_TOOLS)
        return Rejected(f"the {self.role} model fails on this request, though plain ones work: {failure}")

    def _refuses_tools(self, failure: Failure) -> str:
        fix = "use a model that takes tools; vLLM needs --enable-auto-tool-choice and a --tool-call-parser"
        return f"spec.models.{self.role} refuses every request with tools; {fix}. The provider says: {failure}"
