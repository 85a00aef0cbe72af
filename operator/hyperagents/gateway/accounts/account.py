"""Handles the requests of one trial or edit: routes each one, records it, and never pays for it twice."""

import asyncio
import contextlib
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from hyperagents.api.base import Json
from hyperagents.api.progress import Blocked, Reason, shorten
from hyperagents.api.spec import EMBEDDING
from hyperagents.archive.store import Store
from hyperagents.gateway import protocol
from hyperagents.gateway.accounts.allowance import Allowance, AtLimit
from hyperagents.gateway.accounts.conversation import Conversation, within_limit
from hyperagents.gateway.accounts.purse import Purse
from hyperagents.gateway.accounts.roster import Roster
from hyperagents.gateway.accounts.token_count import estimate_tokens
from hyperagents.gateway.caller import Caller
from hyperagents.gateway.ledger import Ledger
from hyperagents.gateway.outbox import Outbox, ReplyLost
from hyperagents.gateway.protocol import AccountRequest, Statement
from hyperagents.gateway.providers import pricing
from hyperagents.gateway.providers.provider import BrokeOff, Provider
from hyperagents.gateway.providers.reasoning import restored_bytes
from hyperagents.gateway.providers.schemas import inlined_bytes
from hyperagents.gateway.services.service import SAFE_METHODS
from hyperagents.gateway.wire import WIRES, route_of, wire_at
from hyperagents.gateway.wire.messages import COUNT_ROUTE
from hyperagents.gateway.wire.request import Rejected, Request, read_fields
from hyperagents.records.call import Call, ServiceCall, total_spend
from hyperagents.records.fault import Cause, Fault
from hyperagents.records.trial_faults import limit_reached
from hyperagents.sandbox.http import EVENT_STREAM, JSON, HttpReply, HttpRequest

# The most bytes of finished service replies to keep. A worker that asks again for an older reply is told it is lost.
MOST_KEPT_BYTES = 32 * 2**20
SERVED = "only POST to /v1/chat/completions, /v1/responses, /v1/messages and /v1/embeddings is served"


@dataclass
class _Exchange:
    """A request and its reply. If a worker loses its connection and resends the request, it rejoins this exchange."""

    caller: Caller
    is_to_service: bool
    work: asyncio.Task[None]
    connections: list[Callable[[], bool]] = field(default_factory=list)


class Account:
    def __init__(
        self,
        terms: AccountRequest,
        worker: str,
        earlier: Sequence[Call],
        roster: Roster,
        ledger: Ledger,
        store: Store,
        payers: Purse | None,
    ) -> None:
        self.terms, self._worker, self._roster, self._store = terms, worker, roster, store
        self._calls, self._conversation = list(earlier), Conversation()
        self._thoughts = _thoughts_of(earlier)
        self._allowance = Allowance(terms, ledger, earlier, payers)
        self._exchanges: dict[str, _Exchange] = {}
        self._closed = asyncio.Event()
        self._last_callers: dict[int, Caller] = {}
        """The latest caller of each distinct request, since an agent may send one request several times."""
        self._holds_streams = terms.holds_streams or any(call.error for call in earlier)
        # A call's id starts with the id of its worker.
        self._waited = any(call.error for call in earlier if call.id.startswith(worker))
        self._answered = {call.id: call for call in earlier if call.reply and call.id.startswith(worker)}
        self._replays: dict[str | None, list[Call]] = defaultdict(list)
        for call in earlier:
            if call.reply and call.id not in self._answered:
                self._replays[call.digest].append(call)

    def call(self, id: str, request: HttpRequest, received: int | None, is_connected: Callable[[], bool]) -> Outbox:
        """`received` is how much of the reply the worker has, if it may have sent this request before."""
        if not (exchange := self._exchanges.get(id)):
            terms, connections = self.terms, list[Callable[[], bool]]()
            caller = Caller(
                terms.account,
                id,
                terms.kind if terms.kind == "grader" or terms.kind == "user" else "agent",
                terms.after_search,
                by_seed=terms.by_seed,
                has_paid=bool(self._allowance.purse.used.tokens),
                tools_are_needed=terms.tools_are_needed,
                holds_stream=self._holds_streams,
                is_gone=lambda: not any(each() for each in connections),
                closed=self._closed,
                describe=self._conversation.describe,
                reaches_limit=self._allowance.limit_of_spend,
            )
            self._last_callers[hash((request.method, request.path, request.body))] = caller
            work = asyncio.create_task(self._exchange(caller, request, received))
            exchange = _Exchange(caller, bool(protocol.service_at(request.path)), work, connections)
            self._exchanges[id] = exchange
        exchange.connections.append(is_connected)
        return exchange.caller.outbox

    async def close(self) -> Statement:
        """Waits for requests that a provider has already received, so that the statement includes every paid call."""
        pending = [each.work for each in self._exchanges.values() if not each.work.done()]
        waiting = [caller for caller in self._last_callers.values() if caller.was_left_waiting]
        self._closed.set()
        await asyncio.gather(*map(asyncio.shield, pending))
        left_waiting = waiting or [caller for caller in self._last_callers.values() if caller.was_left_waiting]
        if left_waiting and self.terms.kind == "edit":
            await self._mark_as_disturbed(left_waiting[0])
        return Statement(
            calls=within_limit(self._calls),
            waited=self._waited,
            gave_up=bool(left_waiting),
            has_wasted_calls=any(self._replays.values()),
            on_drafts=self._allowance.purse.on_drafts if self.terms.payer else None,
        )

    async def _mark_as_disturbed(self, caller: Caller) -> None:
        """Records a failed call. An edit's attempts are counted by failed calls, and waiting alone leaves none."""
        if not any(call.error and call.id.startswith(self._worker) for call in self._calls):
            self._calls.append(call := Call(id=caller.id, role=self.terms.role, error="the agent got no answer"))
            await self._store_unpaid(caller, call)

    async def _exchange(self, caller: Caller, request: HttpRequest, received: int | None) -> None:
        try:
            try:
                with self._allowance.holding(len(request.body)):
                    reply = await self._reply_to(caller, request, received)
            except AtLimit as limit:
                reply = await self._refuse(caller, request, str(limit))
        except Exception as error:  # such as Blocked, when the failure is not the agent's fault
            del self._exchanges[caller.id]  # so that a resent request starts a new exchange
            caller.had_outage |= isinstance(error, ReplyLost)
            caller.outbox.fail(error)
            caller.outbox = Outbox()  # frees the request, which the error's traceback holds while the caller is kept
        else:
            caller.outbox.finish(reply)
        finally:
            self._take(caller)

    async def _reply_to(self, caller: Caller, request: HttpRequest, received: int | None) -> HttpReply:
        wire, route = wire_at(request.path), route_of(request.path)
        if target := protocol.service_at(request.path):
            if received or (received is not None and request.method not in SAFE_METHODS):
                raise ReplyLost
            self._allowance.count_other()
            return await self._call_service(caller, replace(request, path=target.rest), target.name)
        if request.method == "POST" and route != COUNT_ROUTE:
            if received and caller.id not in self._answered:
                raise ReplyLost
            return await self._call_model(caller, request)
        self._allowance.count_other()
        try:
            if request.method != "POST":  # clients try other routes when they start, and continue without an answer
                raise Rejected(SERVED, "unknown_url", status=404)
            given = read_fields(request.body)
            parsed = wire.parse(given, self._roster.provider(self.terms.role).model, request.headers)
        except Rejected as error:
            return wire.error_reply(error.status, str(error), error.code)
        return HttpReply(200, json.dumps({"input_tokens": await asyncio.to_thread(estimate_tokens, parsed)}).encode())

    async def _call_service(self, caller: Caller, request: HttpRequest, name: str) -> HttpReply:
        self._forget_old_replies()
        try:
            return await self._roster.service(name, self.terms).pass_on(request, caller)
        except Rejected as error:
            asked = ServiceCall(name=shorten(name, 60), method=request.method[:10], path=shorten(request.path))
            fault = Fault.of(error.cause, str(error))
            caller.tries.append(Call(id=caller.id, role="", service=asked, error=fault.message, fault=fault))
            return WIRES["Chat"].error_reply(error.status, str(error), error.code)
        finally:
            caller.tries[:] = map(self._conversation.within_size, caller.tries)
            for call in caller.tries:
                await self._store_unpaid(caller, call)

    async def _call_model(self, caller: Caller, given: HttpRequest) -> HttpReply:
        wire, role, request = wire_at(given.path), self.terms.role, None
        try:
            provider, request = await self._parse(given)
            role = provider.role
            body = self._paid_reply(caller, request) or await self._answer(provider, request, caller)
            caller.is_answered = True
        except BrokeOff as error:
            assert request
            self._holds_streams = True
            body = bytes(caller.outbox.body) + wire.encode(wire.error_event(str(error)), request)
        except Rejected as error:
            if not request:
                self._allowance.count_call()
            # Retries during an outage do not count against limits. This failure was the agent's, so its retries do.
            self._allowance.charge(total_spend(caller.tries))
            caller.is_answered = True
            await self._record(caller, role, Fault.of(error.cause, str(error)), request)
            return wire.error_reply(error.status, str(error), error.code)
        return HttpReply(200, body, EVENT_STREAM if request.stream else JSON)

    async def _parse(self, request: HttpRequest) -> tuple[Provider, Request]:
        wire = wire_at(request.path)
        if route_of(request.path) != wire.route:
            raise Rejected(SERVED, "unknown_url", status=404)
        given = read_fields(request.body)
        if wire is WIRES["Embeddings"]:
            provider, note = self._roster.provider(EMBEDDING), None
        else:
            provider, note = self._roster.provider_asked_for(given.get("model"), self.terms)
        await provider.check()
        parsed = wire.parse(given, provider.model, request.headers)
        size = parsed.most_input_tokens + restored_bytes(self._thoughts, parsed.messages)
        if parsed.schemas:
            size += await asyncio.to_thread(inlined_bytes, provider.model, parsed.schemas)
        notes = (*parsed.notes, *filter(None, [note]))
        return provider, replace(parsed, notes=notes, thoughts=self._thoughts, most_input_tokens=size)

    def _paid_reply(self, caller: Caller, request: Request) -> bytes | None:
        """A stored reply to this request, from a gateway that then died or from an earlier attempt at this edit."""
        call = self._answered.pop(caller.id, None)
        if not call and self._replays.get(request.digest):
            call = self._replays[request.digest].pop(0)
        if call:
            self._conversation.describe(call, request)
        return call.body if call else None

    async def _answer(self, provider: Provider, request: Request, caller: Caller) -> bytes:
        worst = pricing.worst_cost(provider.model, request)
        async with self._allowance.calling(worst):
            try:
                body = await provider.answer(request, worst, caller)
            except BrokeOff:
                self._allowance.give_back_call()
                raise
            except Blocked as blocked:
                self._allowance.give_back_call()
                is_greedy = blocked.problem.reason is Reason.OUT_OF_BUDGET and provider.is_far_larger_than_the_seeds(
                    worst, caller
                )
                if is_greedy and (limit := self._allowance.limit_of_spend(worst)):
                    raise AtLimit(f"{limit} in one request") from None
                raise
            self._allowance.count_answer(caller.tries[-1])
            return body

    async def _refuse(self, caller: Caller, request: HttpRequest, limit: str) -> HttpReply:
        # An agent may repeat a refused request without end, so keep nothing for each refusal.
        del self._exchanges[caller.id]
        self._last_callers.pop(hash((request.method, request.path, request.body)), None)
        if not limit_reached(self._calls):
            await self._record(caller, self.terms.role, Fault.of(Cause.OVER_LIMIT, f"it exceeded {limit}"), None)
        reply = wire_at(request.path).error_reply(403, f"this work has reached {limit}", "limit_reached")
        return replace(reply, headers=JSON | {protocol.AT_LIMIT_HEADER: "true"})

    async def _record(self, caller: Caller, role: str, fault: Fault, request: Request | None) -> None:
        call = Call(id=caller.id, role=role, by=caller.by, error=fault.message, fault=fault)
        caller.tries.append(call := self._conversation.describe(call, request) if request else call)
        self._take(caller)
        await self._store_unpaid(caller, call)

    async def _store_unpaid(self, caller: Caller, call: Call) -> None:
        with contextlib.suppress(Blocked):  # the call cost nothing, and the statement includes it
            await self._store.put(caller.new_key(), call.encode())

    def _take(self, caller: Caller) -> None:
        self._calls += [call.for_trial() for call in caller.tries]
        self._thoughts |= _thoughts_of(caller.tries)
        self._waited |= caller.had_outage
        caller.tries.clear()

    def _forget_old_replies(self) -> None:
        room = MOST_KEPT_BYTES
        for id, exchange in reversed(list(self._exchanges.items())):
            if exchange.is_to_service and exchange.work.done():
                room -= len(exchange.caller.outbox.body)
                if room < 0:
                    exchange.caller.outbox = Outbox()
                    del self._exchanges[id]


def _thoughts_of(calls: Sequence[Call]) -> dict[str, Json]:
    return {id: thought for call in calls for id, thought in (call.thoughts or {}).items()}
