"""One trial's or edit's calls: holds them to its limits, records them, and pays for none twice."""

import asyncio
import contextlib
import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from hyperagents.api.base import Json
from hyperagents.api.call import Call, total_spend
from hyperagents.api.fault import Cause, Fault
from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.spec import EMBEDDING
from hyperagents.api.spend import Spend
from hyperagents.archive.store import Store
from hyperagents.faults.trials import BLANK_REPLIES, cut_off, limit_reached
from hyperagents.gateway import pricing
from hyperagents.gateway.conversation import Conversation, within_limit
from hyperagents.gateway.ledger import Ledger
from hyperagents.gateway.protocol import AT_LIMIT, Permit, Reply, Statement, error_reply
from hyperagents.gateway.provider import Caller, Provider
from hyperagents.gateway.request import Rejected, Request
from hyperagents.gateway.stream import as_stream

# Of the run's budget, where the user sets no limit of that kind. So no single piece of work can drain a run.
EDIT_SHARE, TASK_SHARE = 0.25, 0.1


class _AtLimit(Exception):
    pass


@dataclass
class _Exchange:
    """A request and its reply. A worker that lost its connection sends the request again, and joins it."""

    caller: Caller
    reply: asyncio.Task[Reply]
    connections: list[Callable[[], bool]] = field(default_factory=list)


class Account:
    def __init__(
        self,
        permit: Permit,
        worker: str,
        earlier: Sequence[Call],
        providers: Mapping[str, Provider],
        ledger: Ledger,
        store: Store,
    ) -> None:
        self.permit, self._providers, self._ledger, self._store = permit, providers, ledger, store
        self._calls, self._conversation = list(earlier), Conversation()
        self._exchanges: dict[str, _Exchange] = {}
        self._closed, self._changed = asyncio.Event(), asyncio.Event()
        self._gave_up: list[Caller] = []
        self._waited = any(call.error for call in earlier if call.id.startswith(worker))
        counted = [call for call in earlier if not call.error or (call.fault and call.fault.owner == "Agent")]
        self._made, self._used = len(counted), total_spend(counted)
        self._open, self._reserved, self._blank_replies = 0, Spend(), 0
        # A call's id starts with its worker's.
        self._answered = {call.id: call for call in earlier if call.reply and call.id.startswith(worker)}
        self._replays: dict[str | None, list[Call]] = defaultdict(list)
        for call in earlier:
            if call.reply and call.id not in self._answered:
                self._replays[call.digest].append(call)

    async def call(self, id: str, path: str, body: bytes, is_connected: Callable[[], bool]) -> Reply:
        """Raises Blocked when the call fails by no fault of the agent's."""
        if not (exchange := self._exchanges.get(id)):
            permit, connections = self.permit, list[Callable[[], bool]]()
            caller = Caller(
                permit.account,
                id,
                "grader" if permit.kind == "grader" else "agent",
                permit.after_search,
                by_seed=permit.by_seed,
                has_paid=bool(self._used.tokens),
                tools_are_needed=permit.tools_are_needed,
                is_gone=lambda: not any(each() for each in connections),
                closed=self._closed,
                describe=self._conversation.describe,
            )
            exchange = _Exchange(caller, asyncio.create_task(self._exchange(caller, path, body)), connections)
            self._exchanges[id] = exchange
        exchange.connections.append(is_connected)
        return await asyncio.shield(exchange.reply)

    async def close(self) -> Statement:
        """Waits for requests that a provider already has, so that the statement has all that is paid for."""
        pending = [each for each in self._exchanges.values() if not each.reply.done()]
        self._gave_up += [each.caller for each in pending]
        self._closed.set()
        await asyncio.gather(*(asyncio.shield(each.reply) for each in pending), return_exceptions=True)
        return Statement(
            calls=within_limit(self._calls),
            waited=self._waited,
            gave_up=any(caller.met_outage or caller.was_queued for caller in self._gave_up),
            has_wasted_calls=any(self._replays.values()),
        )

    async def _exchange(self, caller: Caller, path: str, body: bytes) -> Reply:
        request = None
        try:
            provider = self._provider_at(path)
            await provider.check()
            request = provider.parse(body)
            reply = self._paid_reply(caller, request) or await self._answer(provider, request, caller)
        except Blocked:
            del self._exchanges[caller.id]  # so that it is made afresh if it is sent again
            raise
        except _AtLimit as limit:
            return await self._refuse(caller, str(limit))
        except Rejected as error:
            if not request and (limit_of_calls := self._limit_of_calls()):
                return await self._refuse(caller, limit_of_calls)
            self._made += request is None
            self._used += total_spend(caller.tries)  # an outage's tries count against no limit, but these were not one
            await self._record(caller, Fault.of(error.cause, str(error)), request)
            return error_reply(error.status, str(error), error.code)
        finally:
            self._take(caller)
        if request.stream:
            return Reply(200, as_stream(reply, with_usage=request.stream_usage), "text/event-stream")
        return Reply(200, json.dumps(reply).encode())

    def _provider_at(self, path: str) -> Provider:
        roles = {"/chat/completions": self.permit.role, "/embeddings": EMBEDDING}
        if not (role := roles.get(path.partition("?")[0].removeprefix("/v1"))):
            raise Rejected("only /v1/chat/completions and /v1/embeddings are served", "unknown_url", status=404)
        if role not in self._providers:
            raise Rejected(f"the run has no model {role!r}; add spec.models.{role}")
        return self._providers[role]

    def _paid_reply(self, caller: Caller, request: Request) -> Json | None:
        """One that a gateway stored before it died, or that an earlier attempt at this edit got to the same request."""
        call = self._answered.pop(caller.id, None)
        if not call and self._replays.get(request.digest):
            call = self._replays[request.digest].pop(0)
        if call:
            self._conversation.describe(call, request)
        return call.reply if call else None

    async def _answer(self, provider: Provider, request: Request, caller: Caller) -> Json:
        """A call that starts within a limit of spend may finish, so only the last can end above it."""
        worst = pricing.worst_cost(provider.model, request)
        while self._open and self._limit_of_spend(self._used + self._reserved):
            self._changed.clear()
            await self._changed.wait()
        if limit := self._limit_of_calls() or self._limit_of_spend(self._used) or self._limit_of_blanks():
            raise _AtLimit(limit)
        self._made, self._open, self._reserved = self._made + 1, self._open + 1, self._reserved + worst
        try:
            reply = await provider.answer(request, worst, caller)
        except Blocked as blocked:
            self._made -= 1
            is_greedy = blocked.problem.reason is Reason.OUT_OF_BUDGET and provider.dwarfs_the_seeds(worst, caller)
            if is_greedy and (limit := self._limit_of_spend(worst)):
                raise _AtLimit(f"{limit} in one request") from None
            raise
        else:
            answer = caller.tries[-1]
            self._used += answer.spend
            self._blank_replies = self._blank_replies + 1 if answer.is_cut_off and answer.is_blank else 0
            return reply
        finally:
            self._open, self._reserved = self._open - 1, self._reserved - worst
            self._changed.set()

    def _limit_of_calls(self) -> str | None:
        most = self.permit.limits and self.permit.limits.calls
        return f"its limit of {most} model calls" if most and self._made >= most else None

    def _limit_of_spend(self, amount: Spend) -> str | None:
        limits, budget = self.permit.limits, self._ledger.budget
        if not limits:
            return None
        share = EDIT_SHARE if self.permit.kind == "edit" else TASK_SHARE
        usd = limits.usd or (budget.usd and budget.usd * share)
        tokens = limits.tokens or (budget.tokens and max(1, int(budget.tokens * share)))
        if usd and amount.usd >= usd:
            return f"its limit of ${usd:g}"
        return f"its limit of {tokens:,} tokens" if tokens and amount.tokens >= tokens else None

    def _limit_of_blanks(self) -> str | None:
        if self.permit.kind != "edit" or self._blank_replies < BLANK_REPLIES:
            return None
        last = next(call for call in reversed(self._calls) if call.reply)
        return f"its limit of {BLANK_REPLIES} empty replies in a row: {cut_off(last).message}"

    async def _refuse(self, caller: Caller, limit: str) -> Reply:
        del self._exchanges[caller.id]  # an agent may ask again without end
        if not limit_reached(self._calls):
            await self._record(caller, Fault.of(Cause.OVER_LIMIT, f"it exceeded {limit}"), None)
        return error_reply(AT_LIMIT, f"this work has reached {limit}", "limit_reached")

    async def _record(self, caller: Caller, fault: Fault, request: Request | None) -> None:
        call = Call(id=caller.id, role=self.permit.role, by=caller.by, error=fault.message, fault=fault)
        caller.tries.append(self._conversation.describe(call, request) if request else call)
        self._take(caller)
        with contextlib.suppress(Blocked):  # it cost nothing, and the statement has it
            await self._store.put(caller.new_key(), self._calls[-1].encode())

    def _take(self, caller: Caller) -> None:
        self._calls += caller.tries
        self._waited |= caller.met_outage
        caller.tries.clear()
