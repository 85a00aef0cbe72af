"""The model of one role: reserves, sends and records each try, and retries or probes as `faults.calls` decides."""

import asyncio
import json
import secrets
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Literal

from hyperagents.api.base import Json
from hyperagents.api.call import Call
from hyperagents.api.fault import Cause, Fault
from hyperagents.api.ledger import Reservation
from hyperagents.api.progress import Blocked, Problem, Reason, shorten
from hyperagents.api.spec import EMBEDDING, OFFLINE, Model
from hyperagents.api.spend import Spend
from hyperagents.archive import layout
from hyperagents.faults.calls import (
    AgentsFault,
    Failure,
    Inquiry,
    Kind,
    Retry,
    is_false_usage,
    is_greedy,
    may_be_the_limit,
)
from hyperagents.gateway import pricing, upstream
from hyperagents.gateway.ledger import Ledger
from hyperagents.gateway.metrics import RoleMetrics
from hyperagents.gateway.notices import NoticeBoard
from hyperagents.gateway.request import Rejected, Request, parse_chat, parse_embedding
from hyperagents.runtime.clock import wait_at_most

PROBE_ACCOUNT = "probes"
# A model that thinks may refuse a small limit. Then the probe asks for the model's own.
PROBE_LIMITS = (32, None)
PROBE_MESSAGES = [{"role": "user", "content": "Say OK."}]
PROBE_TOOL = {"name": "note", "description": "Keeps a note.", "parameters": {"type": "object", "properties": {}}}
NOTICEABLE_SECONDS = 10
METRIC_CAUSES = {Kind.BUSY: "throttled", Kind.DOWN: "outage", Kind.SILENT: "outage", Kind.DENIED: "refused"}


@dataclass
class Caller:
    """One request's side of the gateway, through all its tries."""

    account: str
    id: str
    by: Literal["agent", "grader", "probe"]
    after_search: bool
    by_seed: bool = False
    has_paid: bool = False
    tools_are_needed: bool = False
    is_gone: Callable[[], bool] = lambda: False
    closed: asyncio.Event = field(default_factory=asyncio.Event)
    describe: Callable[[Call, Request], Call] = lambda call, _: call
    """Adds the request's text to the record of its answer."""
    tries: list[Call] = field(default_factory=list)
    met_outage: bool = False
    was_queued: bool = False

    def new_key(self) -> str:
        """These sort by time."""
        return f"{layout.calls(self.account)}/{time.time_ns()}-{secrets.token_hex(2)}.json"


class Provider:
    def __init__(
        self,
        role: str,
        model: Model,
        credentials: upstream.Credentials,
        ledger: Ledger,
        metrics: RoleMetrics,
        notices: NoticeBoard,
    ) -> None:
        self.role, self.model, self._credentials, self._ledger = role, model, credentials, ledger
        self._metrics, self._notices, self._slots = metrics, notices, asyncio.Semaphore(model.max_concurrent)
        self._checked_under: object = None
        self._agents_errors: set[str] = set()
        self._probing = asyncio.Lock()
        self._probes: dict[Hashable, tuple[float, Failure | None]] = {}
        """The start and the result of the last one of each kind."""

    async def check(self) -> None:
        """Finds what can be found without making a call."""
        if self._checked_under != self._ledger.budget:
            if self.model.name != OFFLINE:
                await asyncio.to_thread(pricing.load_litellm)
                await upstream.warm_up()
            upstream.check_model(self.role, self.model, self._ledger.budget)
            if self.model.name != OFFLINE:
                upstream.introduce(self.model.name, "embedding" if self.role == EMBEDDING else "chat")
            self._checked_under = self._ledger.budget

    def access(self) -> dict[str, str]:
        return upstream.access_to(self.role, self.model, self._credentials)

    def parse(self, body: bytes) -> Request:
        return parse_embedding(body) if self.role == EMBEDDING else parse_chat(body, self.model)

    def dwarfs_the_seeds(self, worst: Spend, caller: Caller) -> bool:
        if caller.by_seed or caller.after_search or caller.by != "agent":
            return False
        # In case the seed made no call: the smallest request that sets no limit of its own.
        plain = pricing.worst_cost(self.model, self._probe_request(tools=False, most_tokens=None))
        return is_greedy(worst, plain.at_least(self._ledger.balance.seeds_largest.get(self.role, Spend())))

    async def answer(self, request: Request, worst: Spend, caller: Caller) -> Json:
        """Raises Rejected for the agent's faults, and Blocked for everyone else's."""
        inquiry = Inquiry(self.role, caller.has_paid, self._agents_errors)
        caller.was_queued = self._slots.locked()
        async with self._slots:
            began = time.monotonic()
            while True:
                sent = await self._try(request, worst, caller)
                if not (failure := sent.failure):
                    return sent.reply or {}
                caller.met_outage |= failure.is_outage
                probe = await self._probe(caller.after_search) if inquiry.needs_probe(failure) else None
                decision = inquiry.decide(failure, probe, time.monotonic() - began)
                if isinstance(decision, AgentsFault) and may_be_the_limit(failure, request.arguments.get("max_tokens")):
                    probe = await self._probe(caller.after_search, limits=(None,))
                    decision = inquiry.after_full_probe(failure, probe, time.monotonic() - began)
                if isinstance(decision, Problem) and failure.kind is Kind.BUSY and self.dwarfs_the_seeds(worst, caller):
                    decision = decision if await self._probe(caller.after_search) else AgentsFault()
                if isinstance(decision, AgentsFault):
                    raise await self._rejection(failure, request, caller)
                caller.met_outage |= isinstance(decision, Retry) and decision.is_outage
                await self._wait(decision, probe or failure, began, caller.closed)

    async def require_answers(self, *, tools: bool, after_search: bool, asked_at: float) -> None:
        """Raises Blocked unless a probe that began after `asked_at` succeeds. It waits out a short outage."""
        if self.model.name == OFFLINE:
            return
        inquiry, began = Inquiry(self.role, has_paid=False), time.monotonic()
        while failure := await self._probe(after_search, tools=tools, asked_at=asked_at):
            if tools and not failure.is_outage and not await self._probe(after_search):
                raise Blocked(Reason.MODEL_REFUSED, self._refuses_tools(failure))
            decision = inquiry.without_agent(failure, time.monotonic() - began)
            await self._wait(decision, failure, began, asyncio.Event())
            asked_at = time.monotonic()

    async def _wait(self, decision: Retry | Problem, failure: Failure, began: float, closed: asyncio.Event) -> None:
        if isinstance(decision, Problem):
            self._notices.waiting.pop(self.role, None)
            raise Blocked.by(decision)
        if decision.is_outage and time.monotonic() - began + decision.pause > NOTICEABLE_SECONDS:
            said = f"spec.models.{self.role} does not answer, and calls wait for it: {failure}"
            self._notices.waiting.setdefault(self.role, shorten(said))
        await wait_at_most(decision.pause, closed)

    async def _try(self, request: Request, worst: Spend, caller: Caller) -> upstream.Sent:
        access = self.access()
        reservation = Reservation(
            call=caller.new_key(), role=self.role, worst=worst, is_probe=caller.by == "probe", by_seed=caller.by_seed
        )
        _require_present(caller)
        await self._ledger.reserve(reservation, after_search=caller.after_search)
        call, began = Call(id=caller.id, role=self.role, by=caller.by), time.monotonic()
        try:
            _require_present(caller)  # it may have waited long for room in the budget
            sent = await upstream.send(self.role, self.model, request, access)
        except Exception:
            await self._ledger.settle(reservation, call.but(error="it was not sent"))
            raise
        self._metrics.seconds.observe(seconds := time.monotonic() - began)
        call = self._costed(call.but(seconds=round(seconds, 3)), sent.cost, worst)
        if sent.failure:
            self._metrics.errors[METRIC_CAUSES.get(sent.failure.kind, "rejected")].inc()
            call = call.but(error=shorten(str(sent.failure), 300))
        else:
            self._notices.waiting.pop(self.role, None)
            if self.role != EMBEDDING:
                call = caller.describe(call.but(reply=sent.reply), request)
        await self._ledger.settle(reservation, call)
        caller.tries.append(call)
        return sent

    def _costed(self, call: Call, cost: Spend | None, worst: Spend) -> Call:
        if not cost or not is_false_usage(cost, worst):
            return call.but(spend=cost or worst)
        said = (
            f"the provider of spec.models.{self.role} is at fault: it claims {cost.tokens:,} tokens for a request that "
            f"can use {worst.tokens:,} at most, so that worst case is booked. Check its bill"
        )
        self._notices.say(f"usage/{self.role}", said)
        return call.but(spend=worst, fault=Fault.of(Cause.FALSE_USAGE, said))

    async def _probe(
        self,
        after_search: bool,
        *,
        tools: bool = False,
        limits: tuple[int | None, ...] = PROBE_LIMITS,
        asked_at: float | None = None,
    ) -> Failure | None:
        """Requests that fail together share one probe, as long as it began after they failed."""
        asked_at = time.monotonic() if asked_at is None else asked_at
        async with self._probing:
            began, failure = self._probes.get((tools, limits), (-1.0, None))
            if began >= asked_at and (asked_at or not failure):
                return failure
            began = time.monotonic()
            for most_tokens in limits:
                request = self._probe_request(tools=tools, most_tokens=most_tokens)
                caller = Caller(PROBE_ACCOUNT, secrets.token_hex(4), "probe", after_search)
                failure = (await self._try(request, pricing.worst_cost(self.model, request), caller)).failure
                if not failure or failure.kind is not Kind.INVALID:
                    break
            self._probes[tools, limits] = began, failure
            return failure

    def _probe_request(self, *, tools: bool, most_tokens: int | None) -> Request:
        body: Json = {"messages": PROBE_MESSAGES, "max_tokens": most_tokens}
        if tools:
            body["tools"] = [{"type": "function", "function": PROBE_TOOL}]
        return self.parse(json.dumps({"input": "OK"} if self.role == EMBEDDING else body).encode())

    async def _rejection(self, failure: Failure, request: Request, caller: Caller) -> Rejected:
        if failure.kind is Kind.FULL:
            return Rejected(str(failure), "context_length_exceeded", Cause.CONTEXT_FULL)
        if caller.tools_are_needed and "tools" in request.arguments:
            with_tools = await self._probe(caller.after_search, tools=True)
            if with_tools and with_tools.signature == failure.signature:
                return Rejected(self._refuses_tools(with_tools), cause=Cause.NO_TOOLS)
        return Rejected(f"the {self.role} model fails on this request, though plain ones work: {failure}")

    def _refuses_tools(self, failure: Failure) -> str:
        fix = "use a model that takes tools; vLLM needs --enable-auto-tool-choice and a --tool-call-parser"
        return f"spec.models.{self.role} refuses every request with tools; {fix}. The provider says: {failure}"


def _require_present(caller: Caller) -> None:
    if caller.closed.is_set() or caller.is_gone():  # its work is run again, and must not be paid for here too
        raise Blocked(Reason.INTERRUPTED, "the worker that asked is gone")
